// A request that has arrived whole.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gs::serve {

using Clock = std::chrono::steady_clock;
using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  // The name is in lower case. Both give an empty text for what is absent.
  std::string_view Header(std::string_view name) const;
  std::string Query(std::string_view name) const;

  std::string method;
  std::string path;     // Without its escapes, and so not always UTF-8.
  std::string query;    // As it was sent, without the '?'.
  std::string subject;  // What the '*' of the route's pattern stood for.
  Headers headers;      // Their names are in lower case.
  std::string body;
  Clock::time_point arrival;
};

// "%2F" becomes "/". A '%' that opens no escape stays.
std::string Unescaped(std::string_view text);

std::string Lowercase(std::string_view text);

}  // namespace gs::serve
