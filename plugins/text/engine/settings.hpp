// The options that text.engine's manifest declares, apart from those that it passes on.
#pragma once

#include <optional>

#include "gearshift/cpp/options.hpp"

namespace gs::text {

class EngineSettings {
 public:
  explicit EngineSettings(OptionList checked) : passed_on(std::move(checked)) {}

  // Each member below takes its own out of this list.
  OptionList passed_on;

  size_t max_sequences = Take("max_sequences").value_or(1);
  std::optional<size_t> step_tokens = Take("step_tokens");
  std::optional<size_t> chunk_tokens = Take("chunk_tokens");
  std::optional<uint64_t> kv_bytes = Take("kv_bytes");
  uint64_t neighbours = Take("neighbours").value_or(0);
  std::optional<uint64_t> prefix_bytes = Take("prefix_bytes");
  size_t speculation = Take("speculation").value_or(0);
  bool has_decode_gears = Take("decode_gears") == 1;
  bool has_tokenizer = Take("tokenizer") == 1;

 private:
  std::optional<uint64_t> Take(std::string_view name) {
    const auto number = OptionalNumber<uint64_t>(OptionView(passed_on).get(), name);
    std::erase_if(passed_on, [&](const auto& option) { return option.first == name; });
    return number;
  }
};

}  // namespace gs::text
