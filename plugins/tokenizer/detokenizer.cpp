#include "detokenizer.hpp"

#include "gearshift/draft/tokenizer.h"

namespace gs::tokenizer {

Detokenizer::Detokenizer(const Tokenizer& tokenizer, uint32_t flags)
    : tokenizer_(tokenizer),
      keeps_special_((flags & GS_DECODE_KEEP_SPECIAL) != 0),
      is_at_start_((flags & GS_DECODE_CONTINUATION) == 0),
      spaces_to_strip_(is_at_start_ ? tokenizer.stripped_spaces() : 0) {}

void Detokenizer::Append(std::string_view bytes) {
  for (; spaces_to_strip_ > 0 && bytes.starts_with(' '); --spaces_to_strip_) bytes.remove_prefix(1);
  if (!bytes.empty()) spaces_to_strip_ = 0;
  pending_ += bytes;
}

std::string Detokenizer::Decode(std::span<const int32_t> ids, bool is_last) {
  for (const int32_t id : ids) {
    if (!tokenizer_.Has(id) || (tokenizer_.IsSpecial(id) && !keeps_special_)) continue;
    if (is_at_start_) {
      Append(tokenizer_.BytesAtStart(id));
    } else {
      Append(tokenizer_.BytesOf(id));
    }
    is_at_start_ = false;
  }

  std::string text;
  size_t at = 0;
  while (at < pending_.size()) {
    const Character character = CharacterAt(pending_, at);
    if (character.state == Character::kUnfinished && !is_last) break;
    AppendCharacter(text, character.code);
    at += character.bytes;
  }
  pending_.erase(0, at);
  return text;
}

}  // namespace gs::tokenizer
