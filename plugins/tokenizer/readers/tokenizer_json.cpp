#include "jinja/json.hpp"
#include "readers/json_stages.hpp"
#include "readers/readers.hpp"

namespace gs::tokenizer {
namespace {

namespace dom = simdjson::dom;

// The large lists are read without a JsonPart for each item.
template <typename Second>
bool ReadPair(dom::element item, std::string_view& first, Second& second) {
  dom::array pair;
  return item.get(pair) == 0 && pair.size() == 2 && pair.at(0).get(first) == 0 &&
         pair.at(1).get(second) == 0;
}

Vocabulary ReadVocabularyMap(const JsonPart& part) {
  const auto tokens = part.As<dom::object>("an object");
  Vocabulary vocabulary(tokens.size());
  for (const dom::key_value_pair token : tokens) {
    int64_t id = 0;
    Require(token.value.get(id) == 0, part.place(), ": the id of '", token.key,
            "' must be an integer");
    vocabulary.Add(token.key, CheckedId(id));
  }
  return vocabulary;
}

MergeList ReadMerges(const JsonPart& part) {
  MergeList merges;
  for (const dom::element item : part.As<dom::array>("a list")) {
    std::string_view left;
    std::string_view right;
    if (item.get(left) == 0) {
      merges.push_back(SplitMerge(left));
    } else {
      Require(ReadPair(item, left, right), part.place(), '[', merges.size(),
              "] must be two tokens");
      merges.emplace_back(left, right);
    }
  }
  return merges;
}

Fallback ReadFallback(const JsonPart& model, const Vocabulary& vocabulary) {
  Fallback fallback{.fuses_unknown = model.Flag("fuse_unk", false)};
  if (const auto token = model.Find("unk_token")) fallback.unknown = vocabulary.Find(token->Text());
  if (const auto id = model.Find("unk_id")) fallback.unknown = CheckedId(id->Integer());
  Require(fallback.unknown < vocabulary.size(), "model.unk_id is beyond the vocabulary");
  if (model.Flag("byte_fallback", false)) fallback.byte_tokens = vocabulary.ByteTokens();
  return fallback;
}

void ReadBpe(const JsonPart& model, Parts& parts) {
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.Text(affix, "").empty()) model.Refuse("BPE with a ", affix);
  }
  const auto dropout = model.Find("dropout");
  if (dropout && dropout->As<double>("a number") != 0) model.Refuse("dropout");
  parts.vocabulary = ReadVocabularyMap(model["vocab"]);
  parts.model = MakeBpe(parts.vocabulary, ReadMerges(model["merges"]),
                        ReadFallback(model, parts.vocabulary), model.Flag("ignore_merges", false));
}

void ReadWordPiece(const JsonPart& model, Parts& parts) {
  parts.vocabulary = ReadVocabularyMap(model["vocab"]);
  parts.model = MakeWordPiece(model.Text("continuing_subword_prefix", "##"),
                              ReadFallback(model, parts.vocabulary).unknown,
                              static_cast<size_t>(model.Integer("max_input_chars_per_word", 100)));
}

void ReadUnigram(const JsonPart& model, Parts& parts) {
  const auto pieces = model["vocab"].As<dom::array>("a list");
  parts.vocabulary = Vocabulary(pieces.size());
  std::vector<double> scores;
  for (const dom::element item : pieces) {
    std::string_view piece;
    double score = 0;
    Require(ReadPair(item, piece, score), "model.vocab[", scores.size(),
            "] must be a token and its score");
    parts.vocabulary.Add(piece, CheckedId(std::ssize(scores)));
    scores.push_back(score);
  }
  parts.model =
      MakeUnigram(parts.vocabulary, std::move(scores), ReadFallback(model, parts.vocabulary));
}

// Old files do not say.
std::string ModelTypeOf(const JsonPart& model) {
  if (const auto type = model.Find("type")) return type->Text();
  if (model.Find("merges")) return "BPE";
  if (model["vocab"].is_list()) return "Unigram";
  return model.Find("continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

void ReadModel(const JsonPart& model, Parts& parts) {
  const std::string type = ModelTypeOf(model);
  if (type == "BPE") {
    ReadBpe(model, parts);
  } else if (type == "WordPiece") {
    ReadWordPiece(model, parts);
  } else if (type == "Unigram") {
    ReadUnigram(model, parts);
  } else {
    model.Refuse("the type ", type);
  }
}

AddedToken ReadAddedToken(const JsonPart& token) {
  const bool is_special = token.Flag("special", false);
  return {.content = token["content"].Text(),
          .id = CheckedId(token["id"].Integer()),
          .is_special = is_special,
          .is_control = token.Flag("control", false),
          .is_normalized = token.Flag("normalized", !is_special),
          .is_whole_word = token.Flag("single_word", false),
          .strips_left = token.Flag("lstrip", false),
          .strips_right = token.Flag("rstrip", false)};
}

}  // namespace

Parts ReadTokenizerJson(std::string_view json) {
  constexpr size_t kMaxDepth = 64;
  dom::parser parser;
  dom::element root;
  simdjson::error_code error = parser.allocate(json.size(), kMaxDepth);
  if (error == 0) error = parser.parse(json.data(), json.size()).get(root);
  if (error != 0) {
    jinja::RequireJson(json);  // The slower parser can say where the mistake is.
    Fail(GS_INVALID_ARGUMENT, simdjson::error_message(error));
  }
  const JsonPart file(root, "");
  const std::string version = file.Text("version", "1.0");
  if (version != "1.0" && version != "2.0") file["version"].Refuse(version);

  Parts parts;
  ReadStages(file, parts);
  ReadModel(file["model"], parts);
  if (const auto tokens = file.Find("added_tokens")) {
    for (const JsonPart& token : tokens->Items())
      parts.added_tokens.push_back(ReadAddedToken(token));
  }
  return parts;
}

}  // namespace gs::tokenizer
