// Amounts of memory as people type them.
#include "steps/byte_size.hpp"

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

}  // namespace gs::model
