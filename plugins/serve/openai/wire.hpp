// What OpenAI's routes share: the form of an error, and the reading of a body.
#pragma once

#include <optional>
#include <string>

#include "gearshift/io/step_output.hpp"
#include "http/reply.hpp"

namespace gs::serve {

Json OpenAiErrorJson(const Refusal& refusal);
Response OpenAiError(const Refusal& refusal);

[[noreturn]] void RefuseKey(const std::string& key, const std::string& complaint);

// The object, without the keys that are null.
Json ReadBody(std::string_view text);

// Each refuses a value of another kind.
bool SwitchIn(const Json& object, const char* key);
std::optional<size_t> CountIn(const Json& object, const char* key, size_t least, size_t most);

// The key holds a text, a list of ids, or a list of either. Gives each text or list of ids.
std::vector<Json> TakeInputs(Json& body, const char* key, size_t most);

// The prefix, and 24 random digits.
std::string NewReplyId(std::string_view prefix);

}  // namespace gs::serve
