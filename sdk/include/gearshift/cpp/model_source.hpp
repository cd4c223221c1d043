// For a plugin that is handed a gs_model_source, and so owes the caller one call of its release.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "gearshift/model.h"

namespace gs {

struct TakenSource {
  gs_model_source source{};     // Without its release. Members unknown to the caller are zero.
  std::shared_ptr<void> lease;  // Its last copy calls release.
};

inline TakenSource TakeSource(const gs_model_source* given) {
  Require(given != nullptr, "no model was given");
  TakenSource taken;
  gs_model_source& source = taken.source;
  std::memcpy(&source, given, std::min(given->struct_size, sizeof(source)));
  source.struct_size = sizeof(source);
  if (const auto release = std::exchange(source.release, nullptr)) {
    taken.lease = {source.release_context, release};
  }
  return taken;
}

}  // namespace gs
