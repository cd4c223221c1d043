#include "openai/logprobs.hpp"

#include <algorithm>
#include <cmath>

#include "gearshift/io/step_output.hpp"

namespace gs::serve {
namespace {

// JSON has no infinity. NaN, which a prompt's first token has, becomes null.
double FiniteLogprob(float logprob) { return std::isinf(logprob) ? -9999 : logprob; }

std::string_view SpellingOf(const gs_token& token) { return {token.bytes, token.byte_count}; }

void AppendItem(std::string& list, const Json& item) {
  if (!list.empty()) list += ',';
  list += JsonText(item);
}

size_t CharactersIn(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// A token that is no whole characters is spelt in hexadecimal, so that it keeps a key of its own.
std::string DistinctSpelling(std::string_view bytes) {
  const Json text = bytes;
  if (JsonText(text) == text.dump(-1, ' ', false, Json::error_handler_t::ignore)) return text;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string spelling = "bytes:";
  for (const char byte : bytes) spelling += StrCat("\\x", kHex[byte >> 4 & 15], kHex[byte & 15]);
  return spelling;
}

}  // namespace

void LogprobWriter::Add(const gs_text_piece& piece) {
  is_chat_ ? AddToChat(piece) : AddToCompletion(piece);
}

std::string LogprobWriter::Take() {
  const auto take = [](std::string& list) { return StrCat('[', std::exchange(list, {}), ']'); };
  if (is_chat_) return StrCat(R"({"refusal":null,"content":)", take(tokens_), '}');
  return StrCat(R"({"tokens":)", take(tokens_), R"(,"token_logprobs":)", take(logprobs_),
                R"(,"top_logprobs":)", take(tops_), R"(,"text_offset":)", take(offsets_), '}');
}

// The bytes are what a token adds to the text, which for a special one is nothing.
void LogprobWriter::AddToChat(const gs_text_piece& piece) {
  const auto entry_of = [&](gs_scored_token scored) {
    const gs_token token = engine_->TokenOf(scored.id);
    const std::string_view added = token.is_special != 0 ? "" : SpellingOf(token);
    return Json{{"token", SpellingOf(token)},
                {"logprob", FiniteLogprob(scored.logprob)},
                {"bytes", std::vector<uint8_t>(added.begin(), added.end())}};
  };
  Json entry = entry_of(piece.token);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const gs_scored_token other : std::span(piece.top, piece.top_count)) {
    top.push_back(entry_of(other));
  }
  AppendItem(tokens_, entry);
}

void LogprobWriter::AddToCompletion(const gs_text_piece& piece) {
  const auto name_of = [&](int32_t id) {
    return DistinctSpelling(SpellingOf(engine_->TokenOf(id)));
  };
  const std::string chosen = name_of(piece.token.id);
  Json top;
  for (const gs_scored_token other : std::span(piece.top, piece.top_count)) {
    top.emplace(name_of(other.id), FiniteLogprob(other.logprob));
  }
  if (!std::isnan(piece.token.logprob)) top.emplace(chosen, FiniteLogprob(piece.token.logprob));
  AppendItem(tokens_, chosen);
  AppendItem(logprobs_, FiniteLogprob(piece.token.logprob));
  AppendItem(tops_, top);
  MoveOffset(piece);
}

// An echo lacks the tokens that were added around it, and the space that some put before it.
void LogprobWriter::MoveOffset(const gs_text_piece& piece) {
  const gs_token token = engine_->TokenOf(piece.token.id);
  std::string_view added = SpellingOf(token);
  if (piece.is_prompt != 0) {
    echo_.append(piece.text, piece.text_bytes);
    const std::string_view rest = std::string_view(echo_).substr(echoed_bytes_);
    if (!rest.starts_with(added) && added.starts_with(' ')) added.remove_prefix(1);
    if (!rest.starts_with(added)) added = "";
    echoed_bytes_ += added.size();
  } else {
    offset_ += CharactersIn(std::string_view(echo_).substr(echoed_bytes_));
    echoed_bytes_ = echo_.size();
    if (token.is_special != 0) added = "";
  }
  AppendItem(offsets_, offset_);
  offset_ += CharactersIn(added);
}

}  // namespace gs::serve
