#include "models/vocabulary.hpp"

#include <algorithm>
#include <bit>

#include "gearshift/cpp/error.hpp"
#include "stages/byte_spellings.hpp"

namespace gs::tokenizer {
namespace {

constexpr int64_t kMaxTokens = 1 << 21;

}  // namespace

int32_t CheckedId(int64_t id) {
  Require(id >= 0 && id < kMaxTokens, "the id ", id, " is not between 0 and ", kMaxTokens - 1);
  return static_cast<int32_t>(id);
}

Vocabulary::Vocabulary(size_t expected_tokens) {
  Require(expected_tokens <= kMaxTokens, "the vocabulary has ", expected_tokens,
          " tokens; the limit is ", kMaxTokens);
  places_.reserve(expected_tokens);
  slots_.resize(std::bit_ceil((2 * expected_tokens) + 1));
}

size_t Vocabulary::SlotOf(std::string_view text, uint32_t hash) const {
  for (size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const Slot slot = slots_[at];
    if (slot.id == kNoToken || (slot.hash == hash && TextOf(slot.id) == text)) return at;
  }
}

void Vocabulary::Add(std::string_view text, int32_t id) {
  Require(2 * ++count_ < slots_.size(), "the vocabulary has more tokens than it says");
  Require(texts_.size() + text.size() <= UINT32_MAX, "the vocabulary is larger than 4 GiB");
  Require(TextOf(id).empty(), "two tokens have the id ", id);
  if (id >= size()) places_.resize(static_cast<size_t>(id) + 1);
  places_[static_cast<size_t>(id)] = {static_cast<uint32_t>(texts_.size()),
                                      static_cast<uint32_t>(text.size())};
  texts_ += text;
  longest_ = std::max(longest_, text.size());
  const uint32_t hash = HashOf(text);
  slots_[SlotOf(text, hash)] = {hash, id};
}

std::array<int32_t, 256> Vocabulary::ByteTokens() const {
  std::array<int32_t, 256> ids{};
  for (size_t byte = 0; byte < ids.size(); ++byte) {
    ids[byte] = Find(ByteToken(static_cast<uint8_t>(byte)));
  }
  return ids;
}

}  // namespace gs::tokenizer
