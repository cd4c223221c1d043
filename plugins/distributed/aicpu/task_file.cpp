// Reads the file given to an aicpu step, in whichever form it has.
#include "aicpu/task_file.hpp"

#include <bit>
#include <cstring>

#include "aicpu/fault.hpp"
#include "aicpu/json_fields.hpp"
#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::distributed {
namespace {

CodeWords BinaryWords(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::vector<int32_t> words(bytes.size() / sizeof(int32_t));
  Ensure(bytes.size() % sizeof(int32_t) == 0, FaultKind::kTruncated, "binary word ", words.size(),
         " has ", bytes.size() % sizeof(int32_t), " bytes, needs 4");
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), bytes.size());
  return {words, "little-endian binary"};
}

// A log's line may open with a bracket too, and a C initializer with a brace.
bool LooksLikeJson(std::string_view text) {
  // Behind a comment or a fence, the tables would otherwise be skipped as a logger's text.
  if (text.find("\"op_attrs\"") != text.npos) return true;
  const auto next = [&text] {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    return text.empty() ? '\0' : text.front();
  };
  if (next() == '[') return Json::accept(text);
  if (next() != '{') return false;
  text.remove_prefix(1);
  return next() == '"' || next() == '}';
}

}  // namespace

TaskFile ParseTaskFile(std::string bytes, const std::string& format) {
  // Every code has zero bytes, in its section lengths.
  const bool is_utf16 = HasUtf16Mark(bytes);
  const bool is_binary = !is_utf16 && bytes.find('\0') != std::string::npos;
  if (format == "binary" || (format == "auto" && is_binary)) return BinaryWords(bytes);

  if (is_utf16) bytes = Utf16ToUtf8(bytes);
  const std::string_view text = WithoutUtf8Mark(bytes);
  if (format == "decimal") return ReadWordText(text, Base::kDecimal);
  if (format == "hex") return ReadWordText(text, Base::kHex);
  if (format == "auto" && !LooksLikeJson(text)) return ReadWordText(text);
  return ParseTaskJson(text);
}

}  // namespace gs::distributed
