// What a step shows: JSON for programs, and tables for people.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"

namespace gs {

using Json = nlohmann::ordered_json;

// Paths and the names in a model need not be UTF-8: such bytes become U+FFFD.
std::string JsonText(const Json& value);

// Sets each key of the object in the step's result.
void SetResult(const StepCall& call, const Json& object);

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

}  // namespace gs
