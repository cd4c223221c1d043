// What a reader finds in a checkpoint's files, in the order that a text passes through.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/model.hpp"
#include "stages/added_tokens.hpp"
#include "stages/frame.hpp"
#include "stages/normalizers.hpp"
#include "stages/spelling.hpp"
#include "stages/splitters.hpp"

namespace gs::tokenizer {

struct TemplateSource {
  std::string text;
  std::string place;  // For messages.
};

struct ChatParts {
  std::optional<TemplateSource> plain;
  std::optional<TemplateSource> with_tools;         // If those chats have a template of their own.
  std::map<std::string, std::string> named_tokens;  // Such as bos_token.
};

struct Parts {
  ChatParts chat;
  std::vector<AddedToken> added_tokens;
  std::vector<Normalizer> normalizers;
  std::vector<Splitter> splitters;
  Vocabulary vocabulary;
  std::unique_ptr<Model> model;
  Frame frame;
  Spelling spelling;
  int32_t bos_id = kNoToken;
  std::vector<int32_t> stop_ids;
};

}  // namespace gs::tokenizer
