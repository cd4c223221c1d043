// One step's part of a pipeline's summary: a title, and the step's own text indented below it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "steps/table.hpp"

namespace gs::framework {

class Section {
 public:
  Section(Outcome& pipeline, std::string title)
      : pipeline_(pipeline),
        summary_(pipeline.summary ? *pipeline.summary : pipeline.summary.emplace()),
        title_(std::move(title)) {}

  bool has_begun() const { return has_begun_; }

  // Adds to the pipeline's summary, and streams it. False if it cannot be shown.
  bool Add(std::string_view piece) {
    std::string text;
    if (!std::exchange(has_begun_, true)) text = StrCat(summary_.empty() ? "" : "\n", title_, '\n');
    const bool is_within_line = taken_bytes_ > 0 && !summary_.ends_with('\n');
    const size_t rest_of_line = is_within_line ? std::min(piece.find('\n'), piece.size()) : 0;
    text += StrCat(piece.substr(0, rest_of_line), Indent(piece.substr(rest_of_line)));
    taken_bytes_ += piece.size();
    summary_ += text;
    return pipeline_.stream(text);
  }

  // The step's whole text starts with the pieces.
  void Finish(std::string_view whole) { Add(whole.substr(taken_bytes_)); }

 private:
  const Outcome& pipeline_;
  std::string& summary_;
  std::string title_;
  bool has_begun_ = false;
  size_t taken_bytes_ = 0;
};

}  // namespace gs::framework
