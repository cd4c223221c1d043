// The files that a tokenizer comes in.
#pragma once

#include <string>

#include "parts.hpp"
#include "readers/gguf_keys.hpp"

namespace gs::tokenizer {

// tokenizer.json, in the formats 1.0 and 2.0. It says nothing about chats.
Parts ReadTokenizerJson(std::string_view json);

// That file, with the settings and templates beside it.
Parts ReadFolder(const std::string& folder);

Parts ReadGguf(const GgufKeys& keys);

}  // namespace gs::tokenizer
