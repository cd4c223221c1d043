// A GGUF file only names how its byte-level vocabulary splits a text.
#pragma once

#include <array>
#include <string_view>

namespace gs::tokenizer {

struct BpeFamily {
  std::string_view names;                    // Each between two spaces.
  std::array<std::string_view, 5> patterns;  // Applied in turn; the later ones may be empty.
  bool prefers_whole = false;
  bool adds_bos = false;  // These two hold unless the file says otherwise.
  bool composes = false;
};

// `name` is the value of tokenizer.ggml.pre. UNSUPPORTED lists those that are known.
const BpeFamily& BpeFamilyNamed(std::string_view name);

}  // namespace gs::tokenizer
