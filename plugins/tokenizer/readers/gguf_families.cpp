#include "readers/gguf_families.hpp"

#include "gearshift/cpp/error.hpp"
#include "stages/splitters.hpp"

namespace gs::tokenizer {
namespace {

// The patterns are those of each family's own tokenizer.json.
constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDeepSeek3Words =
    R"re([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+)re"
    R"(|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr BpeFamily kBpeFamilies[] = {
    {" gpt-2 phi-2 roberta-bpe ", {kGpt2Words}},
    {.names = " olmo mpt ", .patterns = {kGpt2Words}, .composes = true},
    {" smollm refact starcoder command-r exaone ", {R"(\p{N})", kGpt2Words}},
    {.names = " llama-bpe llama3 llama-v3 falcon3 ",
     .patterns = {kLlama3Words},
     .prefers_whole = true,
     .adds_bos = true},
    {" dbrx smaug-bpe ", {kLlama3Words}},
    {.names = " qwen2 deepseek-r1-qwen ", .patterns = {kQwen2Words}, .composes = true},
    {.names = " qwen35 ", .patterns = {kQwen35Words}, .composes = true},
    {.names = " tekken pixtral ",
     .patterns = {kTekkenWords},
     .prefers_whole = true,
     .adds_bos = true},
    {.names = " gpt-4o llama4 ", .patterns = {kGpt4oWords}, .prefers_whole = true},
    {" deepseek-v3 ", {R"(\p{N}{1,3})", "[一-龥぀-ゟ゠-ヿ]+", kDeepSeek3Words}},
    {" deepseek-coder ",
     {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", R"([一-龥ࠀ-一가-\x{D7FF}]+)", R"(\p{N})"}},
};

}  // namespace

const BpeFamily& BpeFamilyNamed(std::string_view name) {
  std::string known;
  for (const BpeFamily& family : kBpeFamilies) {
    if (family.names.find(StrCat(' ', name, ' ')) != std::string_view::npos) return family;
    known += family.names.substr(0, family.names.size() - 1);
  }
  Fail(GS_UNSUPPORTED, "tokenizer.ggml.pre: '", name, "' is not supported; these are:", known);
}

}  // namespace gs::tokenizer
