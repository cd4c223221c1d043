// A table that people see row by row, as the work behind each one ends.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "gearshift/cpp/step.hpp"

namespace gs::model {

class LiveTable {
 public:
  using Row = std::vector<std::string>;

  // The headings are as for Table.
  LiveTable(const StepCall& call, Row headings)
      : call_(call), headings_(std::move(headings)), widest_(headings_.size()) {}

  // What has been shown cannot move, so this makes room for cells that may come.
  void Reserve(const Row& cells);

  // The headings come with the first row.
  void Show(const Row& cells);

 private:
  StepCall call_;
  Row headings_;
  Row widest_;
  bool has_begun_ = false;
};

}  // namespace gs::model
