// Cuts a JSON file of any size into values, holding only one at a time. It follows brackets and
// quotes, and leaves the rest of the syntax to whoever parses those values.
#pragma once

#include <cstddef>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace gs::hotspot {

inline constexpr size_t kMaxScannedValueBytes = size_t{32} << 20;

class JsonScanner {
 public:
  // This many readable bytes follow each value.
  static constexpr size_t kPadding = 64;

  explicit JsonScanner(const std::string& path);

  // These first skip white space.
  bool AtEnd();
  bool Accept(std::string_view token);
  // Inside an object: up to the value of this key, which is given with its quotes.
  void SkipToMember(std::string_view key);
  // Valid until the next call. Nothing if the file ends inside the value.
  std::optional<std::string_view> TakeValue();

  size_t offset() const { return discarded_ + begin_; }
  double fraction_read() const { return static_cast<double>(offset()) / file_bytes_; }

 private:
  std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  bool ReadMore();

  std::ifstream file_;
  double file_bytes_ = 1;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t discarded_ = 0;
};

}  // namespace gs::hotspot
