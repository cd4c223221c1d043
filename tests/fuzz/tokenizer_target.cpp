// A tokenizer's folder, or a GGUF file's keys as a JSON object of lists. What opens is then used.
#include "detokenizer.hpp"
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "jinja/json.hpp"
#include "readers/readers.hpp"

namespace gs::fuzz {
namespace {

tokenizer::GgufKeys KeysFromJson(std::string_view json) {
  const jinja::Value object = jinja::ParseJson(json, jinja::Origin::kTrusted);
  tokenizer::GgufKeys keys;
  for (const auto& [name, list] : object.dict().items()) {
    const std::span<const jinja::Value> items = list.list();
    std::vector<int64_t> integers;
    std::vector<double> numbers;
    std::vector<gs_text_view> texts;
    for (const jinja::Value& item : items) {
      if (items.front().is_text()) {
        texts.push_back({item.view().data(), item.view().size()});
      } else if (items.front().is_whole()) {
        integers.push_back(item.integer());
      } else {
        numbers.push_back(item.number());
      }
    }
    const std::string key(name.view());
    keys.Add({sizeof(gs_metadata), key.c_str(), items.size(), integers.data(), numbers.data(),
              texts.data()});
  }
  return keys;
}

void UseTokenizer(std::string_view input) {
  const tokenizer::Tokenizer opened(input.starts_with('{')
                                        ? tokenizer::ReadGguf(KeysFromJson(input))
                                        : tokenizer::ReadFolder(WriteFiles(FilesOf(input))));
  constexpr std::string_view kText = " ab  ba<s>a\n12 e\u0301 \uFB01\u4F60\U0001FAE8 </s> abab! ";
  for (const uint32_t flags : {GS_ENCODE_FRAMED, GS_ENCODE_LITERAL}) {
    const std::vector<int32_t> ids = opened.Encode(kText, "a b", flags, 64).ids;
    tokenizer::Detokenizer stream(opened, flags);
    std::string joined;
    for (const int32_t id : ids) {
      if (id < 0 || id >= opened.size()) Report("an id is beyond the vocabulary");
      joined += stream.Decode({&id, 1}, false);
    }
    joined += stream.Decode({}, true);
    if (joined != tokenizer::Detokenizer(opened, flags).Decode(ids, true)) {
      Report("the pieces do not join to the text");
    }
  }
}

const Target kTokenizerTarget(UseTokenizer);

}  // namespace
}  // namespace gs::fuzz
