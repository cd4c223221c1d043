// HTTP/1.1 as bytes. This is all that uses Beast.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/request.hpp"

namespace gs::serve {

inline constexpr size_t kMaxHeadBytes = 32 << 10;

// Reads one request.
class RequestParser {
 public:
  explicit RequestParser(size_t max_body);
  ~RequestParser();

  // Takes what it can use from the front of the input, but stops at the end of the head, so that a
  // request can be refused before its body comes. Throws a Refusal.
  void Take(std::string& input);

  bool has_head() const;
  bool is_done() const;

  // These two need the head.
  bool keeps_alive() const;
  bool knows_chunks() const;

  // As far as it has been read.
  Request& request();

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

// The status line, the headers and the blank line.
std::string ResponseHead(int status, const Headers& headers);

// An empty piece ends the body.
void AppendChunk(std::string& bytes, std::string_view piece);

}  // namespace gs::serve
