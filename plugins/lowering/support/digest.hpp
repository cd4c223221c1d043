// 128-bit hashes of content. They tell accidents apart, and are no defence against forgery.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.hpp"

struct XXH3_state_s;

namespace gs::lowering {

struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;
  std::strong_ordering operator<=>(const Digest&) const = default;
};

// Writes 32 hexadecimal digits.
void AppendTo(std::string& text, const Digest& digest);

Digest DigestOf(Bytes bytes);
inline Digest DigestOf(std::string_view text) { return DigestOf(std::as_bytes(std::span(text))); }

// Gives the DigestOf bytes that come in pieces.
class Digester {
 public:
  Digester();
  void Add(Bytes piece);
  Digest Result() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

// One digest for each list of pieces. The number of threads does not change the results.
std::vector<Digest> DigestsOf(std::span<const std::vector<Bytes>> lists, size_t thread_limit);

}  // namespace gs::lowering
