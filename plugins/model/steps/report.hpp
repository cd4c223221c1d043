// What the steps show: JSON for programs, and tables for people.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"
#include "gearshift/hybrid.h"

namespace gs::model {

using Json = nlohmann::ordered_json;

// Sets each key of the object in the step's result.
void SetResult(const StepCall& call, const Json& object);

// The keys `shapes`, `path` and `gear`, the last of which is null on the dynamic path.
Json RouteJson(std::span<const gs_shape> shapes, gs_route route);

// "gear 1" or "dynamic".
std::string RouteText(gs_route route);

// "[1,16] [1,16,384]", with a run of equal shapes written once.
std::string ShapesText(std::span<const gs_shape> shapes);

class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  void AddRow(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  std::string Text() const;

 private:
  std::vector<bool> align_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace gs::model
