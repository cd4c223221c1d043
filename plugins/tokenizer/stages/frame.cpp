#include "stages/frame.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::tokenizer {
namespace {

// The shorter text keeps up to half of the room, and the longer one gets the rest.
void TruncateLongestFirst(std::vector<int32_t>& first, std::vector<int32_t>& second, size_t room) {
  if (first.size() + second.size() <= room) return;
  const bool is_first_longer = first.size() > second.size();
  std::vector<int32_t>& shorter = is_first_longer ? second : first;
  std::vector<int32_t>& longer = is_first_longer ? first : second;
  shorter.resize(std::min(shorter.size(), room / 2));
  longer.resize(room - shorter.size());
}

}  // namespace

Frame Frame::Bert(int32_t opening, int32_t separator) {
  return {{{opening}, {kFirstText}, {separator}},
          {{opening}, {kFirstText}, {separator}, {kSecondText, 1}, {separator, 1}}};
}

Frame Frame::Roberta(int32_t opening, int32_t separator) {
  return {{{opening}, {kFirstText}, {separator}},
          {{opening}, {kFirstText}, {separator}, {separator}, {kSecondText}, {separator}}};
}

TypedIds Frame::Apply(std::vector<int32_t> first, std::optional<std::vector<int32_t>> second,
                      bool with_tokens, size_t max_tokens) const {
  std::vector<Item> items = second ? pair : single;
  const auto is_token = [](const Item& item) { return item.id >= 0; };
  if (!with_tokens) std::erase_if(items, is_token);
  std::vector<int32_t> other = std::move(second).value_or(std::vector<int32_t>{});
  if (max_tokens > 0) {
    const auto own = static_cast<size_t>(std::count_if(items.begin(), items.end(), is_token));
    Require(own <= max_tokens, "the limit of ", max_tokens, " tokens leaves no room for the ", own,
            " that frame a text");
    TruncateLongestFirst(first, other, max_tokens - own);
  }

  TypedIds framed;
  for (const Item& item : items) {
    if (is_token(item)) {
      framed.ids.push_back(item.id);
    } else {
      const std::vector<int32_t>& text = item.id == kFirstText ? first : other;
      framed.ids.insert(framed.ids.end(), text.begin(), text.end());
    }
    framed.types.resize(framed.ids.size(), item.type);
  }
  return framed;
}

}  // namespace gs::tokenizer
