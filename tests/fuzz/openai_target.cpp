// The body of a chat or a completion, through the server's reader and then the engine's.
#include "engine/request.hpp"
#include "fuzz/harness.hpp"
#include "openai/completion_request.hpp"
#include "openai/wire.hpp"

namespace gs::fuzz {
namespace {

void ReadChoices(std::string_view input, bool is_chat) {
  constexpr size_t kVocabulary = 100;
  serve::CompletionRequest asked;
  try {
    asked = serve::ReadCompletionRequest(serve::ReadBody(input), is_chat);
  } catch (const serve::Refusal& refusal) {
    if (refusal.status >= 500) Report(refusal.what());
    return;
  }
  const text::Request request = text::ReadRequest(asked.choices.back(), kVocabulary);
  if (request.chat.has_value() != is_chat) Report("a body changed its kind");
  if (!request.chat) return;
  for (const bool is_able : {false, true}) {
    text::ChatFor(*request.chat, {is_able, is_able, is_able, is_able, is_able, is_able});
  }
}

void ReadOpenAiBody(std::string_view input) {
  for (const bool is_chat : {false, true}) Attempt([&] { ReadChoices(input, is_chat); });
}

const Target kOpenAiTarget(ReadOpenAiBody);

}  // namespace
}  // namespace gs::fuzz
