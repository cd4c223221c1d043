// The tokens that a model expects around a text, or around a pair of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace gs::tokenizer {

struct TypedIds {
  std::vector<int32_t> ids;
  std::vector<int32_t> types;
};

struct Frame {
  // In place of an id.
  static constexpr int32_t kFirstText = -1;
  static constexpr int32_t kSecondText = -2;

  struct Item {
    int32_t id;
    int32_t type = 0;
  };

  // [CLS] A [SEP] B [SEP], and <s> A </s> </s> B </s>.
  static Frame Bert(int32_t opening, int32_t separator);
  static Frame Roberta(int32_t opening, int32_t separator);

  // max_tokens is 0 for any number. Without `with_tokens` it only joins the texts and types them.
  TypedIds Apply(std::vector<int32_t> first, std::optional<std::vector<int32_t>> second,
                 bool with_tokens, size_t max_tokens) const;

  std::vector<Item> single = {{kFirstText}};
  std::vector<Item> pair = {{kFirstText}, {kSecondText, 1}};
};

}  // namespace gs::tokenizer
