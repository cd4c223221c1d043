#include "gearshift/io/printable.hpp"

#include <array>
#include <cstdio>

namespace gs {
namespace {

// Both ranges count: ASCII's, and U+0080 to U+009F, which UTF-8 writes as 0xC2 and the code itself.
template <typename Replacement>
std::string WithControlsReplaced(std::string_view text, std::string_view kept,
                                 const Replacement& replacement) {
  std::string printable;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_upper = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    if (is_upper) ++i;
    const auto code = static_cast<unsigned char>(text[i]);
    if ((is_upper || code < ' ' || code == 0x7F) && kept.find(text[i]) == std::string_view::npos) {
      printable += replacement(code);
    } else {
      printable += text[i];
    }
  }
  return printable;
}

char QuestionMark(unsigned char /*code*/) { return '?'; }

}  // namespace

std::string Printable(std::string_view text) {
  return WithControlsReplaced(text, "", QuestionMark);
}

std::string PrintableLines(std::string_view text) {
  return WithControlsReplaced(text, "\n\t", QuestionMark);
}

std::string PrintableJson(std::string_view json) {
  return WithControlsReplaced(json, "\n", [](unsigned char code) {
    std::array<char, sizeof("\\u0000")> escape{};
    std::snprintf(escape.data(), escape.size(), "\\u%04x", code);
    return std::string(escape.data());
  });
}

}  // namespace gs
