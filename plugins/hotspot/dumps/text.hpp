// Text in UTF-8 or UTF-16: a file's first bytes, all of it, or a line at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gs::hotspot {

// As many of a file's first bytes as a reader is given to judge it by. Empty if it cannot be read.
std::string ReadHead(const std::string& path);

// A file's first bytes as UTF-8 without a byte order mark. Empty if they are not text.
std::string DecodeHead(std::string_view head);

// As ReadTextFile, with errors that name the path.
std::string ReadText(const std::string& path, size_t max_bytes);

// A piece of a user's file for a message: quoted, short and printable.
std::string Excerpt(std::string_view text);

// Holds no open file between calls, so any number can be read side by side.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{16} << 20;

  struct Line {
    std::string_view text;  // Without its line end; valid until the next call.
    bool has_end = false;
  };

  LineReader(std::string path, size_t chunk_bytes, size_t max_line_bytes = kMaxLineBytes);

  std::optional<Line> Next();

  // What a server appends after the reader was made is never read, so each pass sees the same.
  void Rewind();

  const std::string& path() const { return path_; }
  size_t line_number() const { return line_number_; }
  uint64_t file_bytes() const { return file_bytes_; }
  uint64_t bytes_read() const { return offset_; }

 private:
  void ReadChunk();

  std::string path_;
  size_t chunk_bytes_;
  size_t max_line_bytes_;
  uint64_t file_bytes_;
  uint64_t offset_ = 0;
  std::string utf16_mark_;
  std::string buffer_;
  size_t line_start_ = 0;
  size_t line_number_ = 0;
};

}  // namespace gs::hotspot
