#include "readers/json_stages.hpp"

#include "gearshift/cpp/base64.hpp"

namespace gs::tokenizer {
namespace {

void FlattenStage(const JsonPart& stage, std::string_view members, std::vector<JsonPart>& flat) {
  constexpr size_t kMaxStages = 64;
  Require(flat.size() < kMaxStages, stage.place(), ": a sequence has at most ", kMaxStages,
          " stages");
  if (stage.Text("type", "") != "Sequence") {
    flat.push_back(stage);
    return;
  }
  for (const JsonPart& member : stage[members].Items()) FlattenStage(member, members, flat);
}

// Any stage may be a Sequence, which lists others under `members`.
std::vector<JsonPart> StagesOf(const JsonPart& file, std::string_view key,
                               std::string_view members) {
  std::vector<JsonPart> flat;
  if (const auto stage = file.Find(key)) FlattenStage(*stage, members, flat);
  return flat;
}

std::string BytesOfMap(std::string_view text) {
  std::optional<std::string> bytes = FromBase64(text);
  if (!bytes) Fail(GS_INVALID_ARGUMENT, "the character map is not base64");
  return std::move(*bytes);
}

Pattern ReadPattern(const JsonPart& pattern) {
  if (const auto literal = pattern.Find("String")) return LiteralPattern(literal->Text());
  const JsonPart regex = pattern["Regex"];
  if (regex.is_text()) return RegexPattern(regex.Text());
  const std::string syntax = regex["syntax"].Text();
  if (syntax != "oniguruma" && syntax != "fancy_regex") regex.Refuse("the syntax ", syntax);
  return RegexPattern(regex["pattern"].Text(),
                      syntax == "oniguruma" ? Dialect::kOniguruma : Dialect::kRust);
}

Normalizer ReadNormalizer(const JsonPart& stage) {
  const std::string type = stage["type"].Text();
  if (type == "NFC") return ToNormalForm(NormalForm::kNfc);
  if (type == "NFD") return ToNormalForm(NormalForm::kNfd);
  if (type == "NFKC") return ToNormalForm(NormalForm::kNfkc);
  if (type == "NFKD") return ToNormalForm(NormalForm::kNfkd);
  if (type == "Lowercase") return ToLowercase();
  if (type == "StripAccents") return WithoutMarks();
  if (type == "Prepend") return Prepending(stage["prepend"].Text());
  if (type == "Replace") return Replacing(ReadPattern(stage["pattern"]), stage["content"].Text());
  if (type == "Precompiled") return CharacterMap(BytesOfMap(stage["precompiled_charsmap"].Text()));
  if (type == "Strip") {
    return WithoutOuterSpace(stage.Flag("strip_left", true), stage.Flag("strip_right", true));
  }
  if (type != "BertNormalizer") stage.Refuse("the type ", type);
  const bool lowercases = stage.Flag("lowercase", true);
  return BertNormalizer({stage.Flag("clean_text", true), stage.Flag("handle_chinese_chars", true),
                         stage.Flag("strip_accents", lowercases), lowercases});
}

Delimiter ReadDelimiter(const JsonPart& stage) {
  const std::string name = stage.Text("behavior", "Isolated");
  if (name == "Removed") return Delimiter::kRemoved;
  if (name == "MergedWithPrevious") return Delimiter::kEndsWord;
  if (name == "MergedWithNext") return Delimiter::kStartsWord;
  if (name == "Contiguous") return Delimiter::kContiguous;
  if (name != "Isolated") stage.Refuse("the behavior ", name);
  return Delimiter::kIsolated;
}

Prepend ReadPrepend(const JsonPart& stage) {
  if (!stage.Flag("add_prefix_space", true)) return Prepend::kNever;
  return PrependNamed(stage.Text("prepend_scheme", "always"));
}

std::vector<Splitter> ReadByteLevel(const JsonPart& stage) {
  std::vector<Splitter> splitters;
  if (stage.Flag("add_prefix_space", true)) splitters.push_back(MarkSpaces(" ", Prepend::kAlways));
  if (stage.Flag("use_regex", true)) splitters.push_back(SplitAt(RegexPattern(kGpt2Words)));
  splitters.push_back(ToByteAlphabet());
  return splitters;
}

std::vector<Splitter> ReadSplitter(const JsonPart& stage) {
  const std::string type = stage["type"].Text();
  if (type == "ByteLevel") return ReadByteLevel(stage);
  if (type == "WhitespaceSplit") return {SplitAtWhiteSpace()};
  if (type == "BertPreTokenizer") return {SplitAtWhiteSpace(), SplitAtPunctuation()};
  if (type == "Punctuation") return {SplitAtPunctuation(ReadDelimiter(stage))};
  if (type == "Split") {
    return {
        SplitAt(ReadPattern(stage["pattern"]), ReadDelimiter(stage), stage.Flag("invert", false))};
  }
  if (type == "Whitespace") {
    return {SplitAt(RegexPattern(R"(\w+|[^\w\s]+)", Dialect::kRust), Delimiter::kRemoved, true)};
  }
  if (type == "CharDelimiterSplit") {
    return {SplitAt(LiteralPattern(stage["delimiter"].Text()), Delimiter::kRemoved)};
  }
  if (type == "Digits") {
    const bool is_each = stage.Flag("individual_digits", false);
    return {SplitAt(CharacterPattern(IsNumeric),
                    is_each ? Delimiter::kIsolated : Delimiter::kContiguous)};
  }
  if (type != "Metaspace") stage.Refuse("the type ", type);
  const std::string mark = stage["replacement"].Text();
  Splitter marker = MarkSpaces(mark, ReadPrepend(stage));
  if (!stage.Flag("split", true)) return {marker};
  return {marker, SplitAt(LiteralPattern(mark), Delimiter::kStartsWord)};
}

// Format 2.0 sets apart what format 1.0 does inside ByteLevel and Metaspace.
std::vector<Splitter> ReadPieceNormalizer(const JsonPart& stage) {
  const std::string type = stage["type"].Text();
  if (type == "PrefixSpace") return {MarkSpaces(" ", Prepend::kAlways)};
  if (type != "Metaspace") stage.Refuse("the type ", type);
  const Prepend prepend = PrependNamed(stage.Text("prepend", "always"));
  Splitter marker = MarkSpaces(stage["replacement"].Text(), prepend);
  const std::string match = stage.Text("whitespace_match", "only_space");
  if (match == "only_space") return {marker};
  if (match != "any_unicode" || prepend != Prepend::kAlways)
    stage.Refuse(match, " with this prepend");
  return {SplitAtWhiteSpace(), marker, Rejoin()};
}

void AppendFrameItem(const JsonPart& item, const JsonPart& stage, std::vector<Frame::Item>& items) {
  // Format 1.0 wraps each in an object, and lists the ids of its tokens apart.
  const std::optional<JsonPart> token = item.Find("SpecialToken");
  const std::optional<JsonPart> text = item.Find("Sequence");
  const JsonPart inner = token.value_or(text.value_or(item));
  const int32_t type = CheckedId(inner.Integer("type_id", 0));
  if (const auto name = inner.Find(text ? "id" : "seq")) {
    items.push_back({name->Text() == "A" ? Frame::kFirstText : Frame::kSecondText, type});
    return;
  }
  const JsonPart ids = (token ? stage["special_tokens"][inner["id"].Text()] : inner)["ids"];
  for (const JsonPart& id : ids.Items()) items.push_back({CheckedId(id.Integer()), type});
}

std::vector<Frame::Item> ReadFrameItems(const JsonPart& stage, std::string_view key) {
  constexpr size_t kMaxItems = 64;
  std::vector<Frame::Item> items;
  for (const JsonPart& item : stage[key].Items()) {
    AppendFrameItem(item, stage, items);
    Require(items.size() <= kMaxItems, item.place(), ": a frame has at most ", kMaxItems,
            " tokens");
  }
  return items;
}

Frame ReadFrame(const JsonPart& stage) {
  const std::string type = stage["type"].Text();
  if (type == "TemplateProcessing") {
    return {ReadFrameItems(stage, "single"), ReadFrameItems(stage, "pair")};
  }
  const auto id_of = [&](std::string_view key) {
    const std::vector<JsonPart> token = stage[key].Items();
    Require(token.size() == 2, stage[key].place(), " must be a token and its id");
    return CheckedId(token[1].Integer());
  };
  if (type == "BertProcessing") return Frame::Bert(id_of("cls"), id_of("sep"));
  if (type != "RobertaProcessing") stage.Refuse("the type ", type);
  return Frame::Roberta(id_of("cls"), id_of("sep"));
}

SpellingStep ReadSpellingStep(const JsonPart& stage) {
  const std::string type = stage["type"].Text();
  if (type == "ByteLevel") return SpellByteAlphabet();
  if (type == "ByteFallback") return SpellByteTokens();
  if (type == "Replace")
    return SpellReplacing(ReadPattern(stage["pattern"]), stage["content"].Text());
  if (type == "Metaspace") {
    return SpellSpaceMarks(stage["replacement"].Text(), ReadPrepend(stage) != Prepend::kNever);
  }
  if (type != "WordPiece") stage.Refuse("the type ", type);
  return SpellWordPieces(stage.Text("prefix", "##"), stage.Flag("cleanup", true));
}

// Once tokens are bytes or are fused, a later step would see several, and could not be streamed.
Spelling ReadSpelling(const JsonPart& file) {
  if (!file.Find("decoder")) return {{SpellApart()}};
  Spelling spelling;
  std::string joined_by;
  for (const JsonPart& stage : StagesOf(file, "decoder", "decoders")) {
    const std::string type = stage["type"].Text();
    if (type == "Strip") {
      const bool is_fused = joined_by == "Fuse" || joined_by == "ByteLevel";
      if (!is_fused || stage["content"].Text() != " " || stage.Integer("stop", 0) != 0) {
        stage.Refuse("Strip of anything but the spaces that start a text");
      }
      spelling.stripped_spaces += static_cast<size_t>(CheckedId(stage.Integer("start", 0)));
    } else if (type != "Fuse") {
      spelling.steps.push_back(ReadSpellingStep(stage));
      if (!joined_by.empty()) stage.Refuse(type, " after ", joined_by);
    }
    if (type == "Fuse" || type == "ByteLevel" || type == "ByteFallback") joined_by = type;
  }
  return spelling;
}

}  // namespace

void ReadStages(const JsonPart& file, Parts& parts) {
  for (const JsonPart& stage : StagesOf(file, "normalizer", "normalizers")) {
    parts.normalizers.push_back(ReadNormalizer(stage));
  }

  const auto add = [&](const std::vector<Splitter>& more) {
    parts.splitters.insert(parts.splitters.end(), more.begin(), more.end());
  };
  if (const auto stage = file.Find("piece_normalizer")) add(ReadPieceNormalizer(*stage));
  for (const JsonPart& stage : StagesOf(file, "pre_tokenizer", "pretokenizers")) {
    add(ReadSplitter(stage));
  }
  if (file["model"].Flag("byte_level", false)) add({ToByteAlphabet()});

  bool has_frame = false;
  for (const JsonPart& stage : StagesOf(file, "post_processor", "processors")) {
    if (stage["type"].Text() == "ByteLevel") continue;  // It only moves offsets.
    parts.frame = ReadFrame(stage);
    if (std::exchange(has_frame, true)) stage.Refuse("a second frame");
  }
  parts.spelling = ReadSpelling(file);
}

}  // namespace gs::tokenizer
