// A model's tokens, by id and by text. It lies in three arrays, so that it loads quickly.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gs::tokenizer {

inline constexpr int32_t kNoToken = -1;

// Refuses one that is negative, or beyond any real vocabulary.
int32_t CheckedId(int64_t id);

class Vocabulary {
 public:
  explicit Vocabulary(size_t expected_tokens = 0);

  // Of two with one text, the later is found.
  void Add(std::string_view text, int32_t id);

  int32_t Find(std::string_view text) const { return slots_[SlotOf(text, HashOf(text))].id; }

  // Empty if the id has no token.
  std::string_view TextOf(int32_t id) const {
    if (id < 0 || id >= size()) return {};
    const Place place = places_[static_cast<size_t>(id)];
    return {texts_.data() + place.begin, place.bytes};
  }

  int32_t size() const { return static_cast<int32_t>(places_.size()); }
  size_t longest() const { return longest_; }

  // The tokens <0x00> to <0xFF>, or kNoToken where one is missing.
  std::array<int32_t, 256> ByteTokens() const;

 private:
  struct Place {
    uint32_t begin = 0;
    uint32_t bytes = 0;
  };
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kNoToken;
  };

  static uint32_t HashOf(std::string_view text) {
    return static_cast<uint32_t>(std::hash<std::string_view>{}(text));
  }
  size_t SlotOf(std::string_view text, uint32_t hash) const;

  std::string texts_;
  std::vector<Place> places_;
  std::vector<Slot> slots_;  // Open addressing, at most half full.
  size_t count_ = 0;
  size_t longest_ = 0;
};

}  // namespace gs::tokenizer
