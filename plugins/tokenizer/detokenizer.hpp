// Ids to text, as they come.
#pragma once

#include <span>
#include <string>

#include "tokenizer.hpp"

namespace gs::tokenizer {

class Detokenizer {
 public:
  // `flags` are the GS_DECODE ones.
  Detokenizer(const Tokenizer& tokenizer, uint32_t flags);

  // Whole characters. One that later ids may finish is held back, unless these are the last.
  std::string Decode(std::span<const int32_t> ids, bool is_last);

 private:
  void Append(std::string_view bytes);

  const Tokenizer& tokenizer_;
  bool keeps_special_;
  bool is_at_start_;
  size_t spaces_to_strip_;
  std::string pending_;
};

}  // namespace gs::tokenizer
