// The stages of tokenizer.json around its model.
#pragma once

#include "parts.hpp"
#include "readers/json_part.hpp"

namespace gs::tokenizer {

// Fills in the normalisers, splitters, frame and spelling.
void ReadStages(const JsonPart& file, Parts& parts);

}  // namespace gs::tokenizer
