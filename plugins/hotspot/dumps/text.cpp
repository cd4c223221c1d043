// Text in UTF-8 or UTF-16: a file's first bytes, all of it, or a line at a time.
#include "dumps/text.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/printable.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::hotspot {
namespace {

// Marked UTF-16 without the part of a character at which it was cut.
std::string_view WholeCharacters(std::string_view bytes) {
  bytes.remove_suffix(bytes.size() % 2);
  const char high = bytes[bytes.size() - (bytes.starts_with(kUtf16BigEndianMark) ? 2 : 1)];
  if ((high & 0xFC) == 0xD8) bytes.remove_suffix(2);
  return bytes;
}

[[noreturn]] void FailToRead(const std::string& path, const std::string& reason) {
  Fail(GS_INVALID_ARGUMENT, path, ": cannot read the file: ", reason);
}

uint64_t SizeOfRegularFile(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) FailToRead(path, std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) FailToRead(path, "it is a folder, a pipe or a device");
  return static_cast<uint64_t>(status.st_size);
}

}  // namespace

std::string ReadHead(const std::string& path) {
  if (!IsFile(path)) return "";
  std::string head(size_t{64} << 10, '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  return head;
}

std::string DecodeHead(std::string_view head) {
  head = WithoutUtf8Mark(head);
  try {
    std::string text(HasUtf16Mark(head) ? Utf16ToUtf8(std::string(WholeCharacters(head))) : head);
    return text.find('\0') == std::string::npos ? text : "";
  } catch (const Error&) {
    return "";
  }
}

std::string ReadText(const std::string& path, size_t max_bytes) {
  const uint64_t size = SizeOfRegularFile(path);
  Require(size <= max_bytes, path, ": it has ", size, " bytes; the limit is ", max_bytes);
  return WithContext([&] { return ReadTextFile(path, size); }, path);
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 40;
  size_t length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return StrCat('"', Printable(text.substr(0, length)), length < text.size() ? "..." : "", '"');
}

LineReader::LineReader(std::string path, size_t chunk_bytes, size_t max_line_bytes)
    : path_(std::move(path)),
      chunk_bytes_(chunk_bytes),
      max_line_bytes_(max_line_bytes),
      file_bytes_(SizeOfRegularFile(path_)) {}

std::optional<LineReader::Line> LineReader::Next() {
  while (true) {
    const std::string_view rest = std::string_view(buffer_).substr(line_start_);
    const auto length = static_cast<size_t>(
        std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) - rest.begin());
    Require(length <= max_line_bytes_, path_, ':', line_number_ + 1, ": a line may have at most ",
            max_line_bytes_, " bytes");
    // One byte of lookahead tells CR from CRLF.
    if (length + 1 >= rest.size() && offset_ < file_bytes_) {
      ReadChunk();
      continue;
    }
    if (rest.empty()) return std::nullopt;
    line_start_ += std::min(rest.size(), length + (rest.substr(length, 2) == "\r\n" ? 2 : 1));
    ++line_number_;
    return Line{rest.substr(0, length), length < rest.size()};
  }
}

void LineReader::Rewind() {
  offset_ = line_start_ = line_number_ = 0;
  utf16_mark_.clear();
  buffer_ = std::string();
}

void LineReader::ReadChunk() {
  buffer_.erase(0, std::exchange(line_start_, 0));
  // Doubling keeps the work on a long line linear.
  std::string bytes(
      std::min<uint64_t>(std::max(chunk_bytes_, buffer_.size()), file_bytes_ - offset_), '\0');
  std::ifstream file(path_, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(offset_)).read(bytes.data(), std::ssize(bytes))) {
    FailToRead(path_, file.eof() ? "it shrank meanwhile" : std::generic_category().message(errno));
  }
  const bool is_first = offset_ == 0;
  offset_ += bytes.size();

  if (is_first && bytes.starts_with(kUtf8Mark)) bytes.erase(0, kUtf8Mark.size());
  if (is_first && HasUtf16Mark(bytes)) {
    utf16_mark_ = bytes.substr(0, 2);
    bytes.erase(0, 2);
  }
  if (!utf16_mark_.empty()) {
    bytes.insert(0, utf16_mark_);
    const size_t whole = offset_ < file_bytes_ ? WholeCharacters(bytes).size() : bytes.size();
    offset_ -= bytes.size() - whole;
    bytes = WithContext([&] { return Utf16ToUtf8(bytes.substr(0, whole)); }, path_);
  }
  buffer_ += bytes;
}

}  // namespace gs::hotspot
