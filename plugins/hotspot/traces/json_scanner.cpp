// Cuts a JSON file of any size into values, holding only one at a time.
#include "traces/json_scanner.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kScannerChunkBytes = size_t{1} << 18;
constexpr size_t kIncomplete = std::string_view::npos;

// The position of the quote that closes the string which opens at `at`.
size_t ClosingQuote(std::string_view text, size_t at) {
  for (++at; at < text.size(); ++at) {
    if (text[at] == '"') return at;
    if (text[at] == '\\') ++at;
  }
  return kIncomplete;
}

// The length of the value that the text starts with.
size_t ValueLength(std::string_view text) {
  if (text.find_first_of("{[\"") != 0) return text.find_first_of(",]}");
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '{':
      case '[': ++depth; break;
      case '}':
      case ']': --depth; break;
      case '"': at = ClosingQuote(text, at); break;
      default: continue;
    }
    if (at == kIncomplete) break;
    if (depth == 0) return at + 1;
  }
  return kIncomplete;
}

}  // namespace

JsonScanner::JsonScanner(const std::string& path) : file_(path, std::ios::binary | std::ios::ate) {
  Require(file_.is_open(), "cannot read the file: ", std::generic_category().message(errno));
  file_bytes_ = std::max(1.0, static_cast<double>(file_.tellg()));
  file_.seekg(0);
}

bool JsonScanner::ReadMore() {
  buffer_.erase(0, begin_);
  discarded_ += begin_;
  end_ -= begin_;
  begin_ = 0;
  // A long value is scanned again after each read, so the reads double.
  const size_t wanted = std::max(kScannerChunkBytes, end_);
  buffer_.resize(end_ + wanted + kPadding);
  file_.read(&buffer_[end_], static_cast<std::streamsize>(wanted));
  if (file_.bad()) {
    Fail(GS_IO_ERROR, "cannot read the file: ", std::generic_category().message(errno));
  }
  end_ += file_.gcount();
  return file_.gcount() > 0;
}

bool JsonScanner::AtEnd() {
  do {
    begin_ += std::min(unread().find_first_not_of(" \t\r\n"), unread().size());
  } while (begin_ == end_ && ReadMore());
  return begin_ == end_;
}

bool JsonScanner::Accept(std::string_view token) {
  if (AtEnd()) return false;
  if (unread().size() < token.size()) ReadMore();
  const bool found = unread().starts_with(token);
  if (found) begin_ += token.size();
  return found;
}

void JsonScanner::SkipToMember(std::string_view key) {
  while (!(Accept(key) && Accept(":"))) {
    const bool skipped = TakeValue() && Accept(":") && TakeValue() && Accept(",");
    Require(skipped, "byte ", offset(), ": expected the key ", key);
  }
}

std::optional<std::string_view> JsonScanner::TakeValue() {
  if (AtEnd()) return std::nullopt;
  do {
    const size_t length = ValueLength(unread());
    Require(std::min(length, unread().size()) <= kMaxScannedValueBytes, "byte ", offset(),
            ": a value is longer than the limit of ", kMaxScannedValueBytes, " bytes");
    if (length != kIncomplete) {
      const std::string_view value = unread().substr(0, length);
      begin_ += length;
      return value;
    }
  } while (ReadMore());
  return std::nullopt;
}

}  // namespace gs::hotspot
