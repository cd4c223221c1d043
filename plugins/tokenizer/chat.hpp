// A checkpoint's chat templates, rendered with the variables that transformers gives them.
#pragma once

#include <optional>
#include <string>

#include "gearshift/draft/tokenizer.h"
#include "jinja/template.hpp"
#include "parts.hpp"

namespace gs::tokenizer {

class ChatTemplates {
 public:
  explicit ChatTemplates(const ChatParts& parts);

  bool empty() const { return !plain_ && !with_tools_; }
  MarkedText Render(const gs_chat_request& request) const;

 private:
  std::optional<jinja::Template> plain_;
  std::optional<jinja::Template> with_tools_;
  std::map<std::string, std::string> named_tokens_;
};

}  // namespace gs::tokenizer
