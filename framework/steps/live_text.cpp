// Cuts arriving text between characters, and filters it.
#include "steps/live_text.hpp"

#include <algorithm>
#include <bit>

#include "gearshift/io/printable.hpp"

namespace gs::framework {
namespace {

// In UTF-8, the leading ones of a character's first byte count its bytes. The others have one.
size_t UnfinishedBytes(std::string_view text) {
  for (size_t tail = 1; tail <= std::min<size_t>(text.size(), 3); ++tail) {
    const auto byte = static_cast<unsigned char>(text[text.size() - tail]);
    const auto ones = static_cast<size_t>(std::countl_one(byte));
    if (ones != 1) return ones > tail ? tail : 0;
  }
  return 0;
}

}  // namespace

std::string LiveText::Take(std::string_view piece) {
  held_ += piece;
  const size_t ready = held_.size() - UnfinishedBytes(held_);
  std::string shown = PrintableLines(std::string_view(held_).substr(0, ready));
  held_.erase(0, ready);
  shown_bytes_ += ready;
  return shown;
}

std::string LiveText::Rest(std::string_view whole) const {
  return PrintableLines(whole.substr(shown_bytes_));
}

}  // namespace gs::framework
