// The attributes from which MoE and BlockMoE make their Router, and their checks.
#pragma once

#include <cmath>

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/moe/router.hpp"

namespace gs::ops {

// The two operators differ in how they tell the members that this leaves at their defaults.
inline Router ReadRouter(Attributes given) {
  const auto group_count = [&](const char* name) {
    const int64_t count = given.Int(name, 1);
    Require(count >= 1 && count <= Router::kMaxGroups, name, " is ", count, ", not 1 to ",
            Router::kMaxGroups);
    return static_cast<uint32_t>(count);
  };
  return {.score = given.Choice<Router::Score>("score", {"softmax", "sigmoid"}),
          .groups = group_count("groups"),
          .kept_groups = group_count("kept_groups"),
          .scale = given.Float("scale", 1)};
}

inline void CheckRouter(const Router& router, bool has_choice_bias) {
  Require(router.kept_groups <= router.groups, "kept_groups is above groups");
  Require(router.score == Router::Score::kSigmoid || (router.groups == 1 && !has_choice_bias),
          "groups and a choice bias need the score 'sigmoid'");
  Require(std::isfinite(router.scale), "scale must be finite");
}

inline void RequireRoomForChoices(const Router& router, int64_t experts, int64_t k) {
  const int64_t in_group = experts / router.groups;
  Require(router.groups == 1 || (experts % router.groups == 0 && in_group >= 2), experts,
          " experts do not divide into ", router.groups, " groups of two or more");
  Require(k <= in_group * router.kept_groups, "k is ", k, ", but only ",
          in_group * router.kept_groups, " experts can be chosen");
}

}  // namespace gs::ops
