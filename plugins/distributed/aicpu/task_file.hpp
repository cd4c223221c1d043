// Reads the file given to an aicpu step, in whichever form it has.
#pragma once

#include <string>
#include <variant>

#include "aicpu/word_text.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::distributed {

inline constexpr size_t kMaxTaskFileBytes = size_t{1} << 20;

// A code alone, or a JSON document.
using TaskFile = std::variant<CodeWords, Json>;

// The format is auto, json, binary, decimal or hex.
TaskFile ParseTaskFile(std::string bytes, const std::string& format);

}  // namespace gs::distributed
