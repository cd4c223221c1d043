// Text and chats to ids. Nothing changes after it is made, so threads share it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat.hpp"
#include "parts.hpp"

namespace gs::tokenizer {

class Tokenizer {
 public:
  explicit Tokenizer(Parts parts);

  // `flags` and `max_tokens` are those of gs_encode_request.
  TypedIds Encode(std::string_view text, std::optional<std::string_view> pair, uint32_t flags,
                  size_t max_tokens) const;
  std::vector<int32_t> EncodeChat(const MarkedText& rendered) const {
    return IdsOf(rendered, true);
  }

  const ChatTemplates& chat() const { return chat_; }
  int32_t size() const { return static_cast<int32_t>(is_special_.size()); }
  int32_t bos_id() const { return parts_.bos_id; }
  std::span<const int32_t> stop_ids() const { return parts_.stop_ids; }
  size_t stripped_spaces() const { return parts_.spelling.stripped_spaces; }

  // Any id may be asked about.
  bool Has(int32_t id) const { return !ContentOf(id).empty(); }
  bool IsSpecial(int32_t id) const { return Has(id) && is_special_[static_cast<size_t>(id)]; }
  std::string_view BytesOf(int32_t id) const;
  std::string BytesAtStart(int32_t id) const { return Spell(id, true); }

 private:
  class Pass;

  void IndexAddedTokens();
  void SpellAll();
  std::string_view ContentOf(int32_t id) const;
  std::string Spell(int32_t id, bool is_first) const;
  void Normalize(MarkedText& text) const;
  std::vector<int32_t> IdsOf(const MarkedText& text, bool hides_control) const;

  Parts parts_;
  ChatTemplates chat_;
  AddedTokenFinder raw_tokens_;
  AddedTokenFinder normalized_tokens_;

  // By id.
  std::vector<const AddedToken*> added_;
  std::vector<bool> is_special_;
  std::vector<bool> is_control_;
  std::vector<size_t> spelled_ends_;
  std::string spelled_;
};

}  // namespace gs::tokenizer
