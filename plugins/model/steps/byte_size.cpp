// Amounts of memory as people type and read them.
#include "steps/byte_size.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gearshift/cpp/byte_amount.hpp"

namespace gs::model {

uint64_t BytesOption(const StepCall& call, const char* option) {
  const std::string text = call.Text(option);
  if (const std::optional<uint64_t> bytes = BytesFromText(text)) return *bytes;
  std::string flag = option;
  std::ranges::replace(flag, '_', '-');
  Fail(GS_INVALID_ARGUMENT, "--", flag, ": '", text, "' is not ", kByteAmountForm);
}

std::string BytesText(uint64_t bytes) {
  constexpr std::string_view kUnitLetters = "KMGT";
  if (bytes < 1024) return StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t letter = 0;
  for (; amount >= 1024 && letter + 1 < kUnitLetters.size(); ++letter) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, kUnitLetters[letter]);
}

}  // namespace gs::model
