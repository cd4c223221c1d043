// A GGUF file's vocabulary. It leaves out much that tokenizer.json says, and that is put back here
// as the model's family has it.
#include <algorithm>
#include <cmath>

#include "gearshift/cpp/error.hpp"
#include "readers/gguf_families.hpp"
#include "readers/readers.hpp"

namespace gs::tokenizer {
namespace {

enum TokenType : int64_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused };

std::string GgmlKey(std::string_view name) { return StrCat("tokenizer.ggml.", name); }

class GgufReader {
 public:
  explicit GgufReader(const GgufKeys& keys)
      : keys_(keys),
        tokens_(keys.Texts(GgmlKey("tokens"))),
        types_(keys.Integers(GgmlKey("token_type"))) {
    Require(!tokens_.empty(), "the file has no ", GgmlKey("tokens"));
    Require(types_.empty() || types_.size() == tokens_.size(), "there are ", tokens_.size(),
            " tokens, but ", types_.size(), " in ", GgmlKey("token_type"));
  }

  Parts Read() && {
    const std::string_view model = keys_.Text(GgmlKey("model")).value_or("");
    ReadTokens(model == "bert");
    if (model == "gpt2") {
      ReadByteLevel();
    } else if (model == "llama") {
      ReadSentencePiece();
    } else if (model == "bert") {
      ReadBert();
    } else {
      RequireSupport(model == "t5", GgmlKey("model"), ": '", model, "' is not supported");
      ReadT5();
    }
    ReadStops();
    ReadChat();
    return std::move(parts_);
  }

 private:
  bool Flag(std::string_view name, bool otherwise) const {
    return keys_.Flag(GgmlKey(name), otherwise);
  }

  // Some converters wrote -1, in 32 bits, for a token that the model lacks.
  int32_t IdOf(std::string_view role, int64_t otherwise = kNoToken) const {
    const std::span<const int64_t> given = keys_.Integers(GgmlKey(StrCat(role, "_token_id")));
    const int64_t id = given.empty() ? otherwise : given.front();
    return id >= 0 && id < std::ssize(tokens_) ? static_cast<int32_t>(id) : kNoToken;
  }

  // BERT's pieces are stored with a mark on those that start a word, in place of ## on the others.
  static std::string AsWordPiece(std::string_view token) {
    if (token.starts_with(kSpaceMark)) return std::string(token.substr(kSpaceMark.size()));
    return StrCat("##", token);
  }

  void ReadTokens(bool is_bert) {
    parts_.vocabulary = Vocabulary(tokens_.size());
    // Older converters typed some of these as normal tokens.
    const std::array named = {IdOf("bos"), IdOf("eos"), IdOf("eot"), IdOf("eom")};
    for (size_t at = 0; at < tokens_.size(); ++at) {
      const auto id = static_cast<int32_t>(at);
      const int64_t type = types_.empty() ? kNormal : types_[at];
      const bool is_special = type == kControl || type == kUnknown ||
                              std::find(named.begin(), named.end(), id) != named.end();
      if (type == kUnused && !is_special) continue;
      const std::string text =
          is_bert && !is_special ? AsWordPiece(tokens_[at]) : std::string(tokens_[at]);
      parts_.vocabulary.Add(text, id);
      if (is_special || type == kUserDefined) {
        RequireUtf8(text, StrCat("token ", id));
        parts_.added_tokens.push_back({.content = text, .id = id, .is_special = is_special});
      }
    }
  }

  std::vector<double> Scores() const {
    std::vector<double> scores = keys_.Numbers(GgmlKey("scores"));
    Require(scores.size() == tokens_.size(), "there are ", tokens_.size(), " tokens, but ",
            scores.size(), " in ", GgmlKey("scores"));
    Require(std::none_of(scores.begin(), scores.end(), [](double x) { return std::isnan(x); }),
            GgmlKey("scores"), " holds NaN");
    return scores;
  }

  // Each text of a pair gets what a single one does.
  void FrameWith(bool adds_bos, bool adds_eos) {
    const int32_t bos = Flag("add_bos_token", adds_bos) ? parts_.bos_id : kNoToken;
    const int32_t eos = Flag("add_eos_token", adds_eos) ? eos_id_ : kNoToken;
    const auto append = [&](std::vector<Frame::Item>& items, int32_t text, int32_t type) {
      if (bos != kNoToken) items.push_back({bos, type});
      items.push_back({text, type});
      if (eos != kNoToken) items.push_back({eos, type});
    };
    Frame& frame = parts_.frame = {{}, {}};
    append(frame.single, Frame::kFirstText, 0);
    frame.pair = frame.single;
    append(frame.pair, Frame::kSecondText, 1);
  }

  void ReadByteLevel() {
    const auto name = keys_.Text(GgmlKey("pre"));
    RequireSupport(name.has_value(), GgmlKey("pre"),
                   " is missing, so how to split a text is unknown; convert the model again");
    const BpeFamily& family = BpeFamilyNamed(name.value_or(""));
    if (Flag("normalizer.nfc", family.composes)) {
      parts_.normalizers.push_back(ToNormalForm(NormalForm::kNfc));
    }
    if (Flag("add_space_prefix", false))
      parts_.splitters.push_back(MarkSpaces(" ", Prepend::kAlways));
    for (const std::string_view pattern : family.patterns) {
      if (!pattern.empty()) parts_.splitters.push_back(SplitAt(RegexPattern(pattern)));
    }
    parts_.splitters.push_back(ToByteAlphabet());

    MergeList merges;
    for (const std::string_view merge : keys_.Texts(GgmlKey("merges"))) {
      merges.push_back(SplitMerge(merge));
    }
    parts_.model = MakeBpe(parts_.vocabulary, merges, {}, family.prefers_whole);
    parts_.spelling.steps = {SpellByteAlphabet()};
    parts_.bos_id = IdOf("bos");
    eos_id_ = IdOf("eos");
    FrameWith(family.adds_bos, false);
    if (name == "roberta-bpe") FrameAsRoberta();
  }

  void FrameAsRoberta() {
    if (parts_.frame.single.size() == 3) parts_.frame = Frame::Roberta(parts_.bos_id, eos_id_);
  }

  void ReadSentencePiece() {
    const bool adds_space = Flag("add_space_prefix", true);
    const auto scheme = keys_.Text(GgmlKey("metaspace.prepend_scheme"));
    const Prepend prepend = scheme ? PrependNamed(*scheme) : Prepend::kNever;
    if (adds_space && !scheme) parts_.normalizers.push_back(Prepending(" "));
    parts_.splitters.push_back(MarkSpaces(kSpaceMark, prepend));
    parts_.model =
        MakeScoredBpe(Scores(), {IdOf("unknown", 0), true, parts_.vocabulary.ByteTokens()});
    const bool was_prepended = scheme ? prepend != Prepend::kNever : adds_space;
    parts_.spelling = {{SpellSpaceMarks(kSpaceMark, false), SpellByteTokens()},
                       was_prepended ? 1U : 0U};
    parts_.bos_id = IdOf("bos", 1);
    eos_id_ = IdOf("eos", 2);
    FrameWith(true, false);

    if (keys_.Text("general.architecture") == "phi3") {
      for (AddedToken& token : parts_.added_tokens) {
        token.strips_right =
            token.content != "<unk>" && token.content != "<s>" && token.content != "<|endoftext|>";
      }
    }
  }

  void ReadBert() {
    const bool lowercases = Flag("normalizer.lowercase", true);
    parts_.normalizers = {
        BertNormalizer({.strips_accents = Flag("normalizer.strip_accents", lowercases),
                        .lowercases = lowercases})};
    parts_.splitters = {SplitAtWhiteSpace(), SplitAtPunctuation()};
    parts_.model = MakeWordPiece("##", IdOf("unknown", 100), 100);
    parts_.spelling.steps = {SpellWordPieces("##", true)};
    const int32_t opening = IdOf("bos", IdOf("cls", 101));
    const int32_t separator = IdOf("seperator", 102);  // As the format spells it.
    Require(opening != kNoToken && separator != kNoToken, "the file names no [CLS] or no [SEP]");
    parts_.frame = Frame::Bert(opening, separator);
  }

  void ReadT5() {
    std::string table;
    for (const int64_t byte : keys_.Integers(GgmlKey("precompiled_charsmap"))) {
      table += static_cast<char>(byte);
    }
    if (!table.empty()) parts_.normalizers.push_back(CharacterMap(table));
    const bool adds_space = Flag("add_space_prefix", false);
    if (Flag("remove_extra_whitespaces", false)) {
      parts_.normalizers.push_back(Replacing(RegexPattern(R"(\A +| +\z|(?<= ) +)"), ""));
    }
    parts_.splitters = {MarkSpaces(kSpaceMark, adds_space ? Prepend::kAlways : Prepend::kNever),
                        SplitAt(LiteralPattern(std::string(kSpaceMark)), Delimiter::kStartsWord)};
    parts_.model = MakeUnigram(parts_.vocabulary, Scores(), {IdOf("unknown", 2)});
    parts_.spelling.steps = {SpellSpaceMarks(kSpaceMark, adds_space)};
    parts_.bos_id = IdOf("bos");
    eos_id_ = IdOf("eos", 1);
    FrameWith(false, true);
    FrameAsRoberta();
  }

  // The list in generation_config.json is not stored, so the usual ends of a turn are added.
  void ReadStops() {
    constexpr std::string_view kEnds[] = {
        "<|endoftext|>", "<|end_of_text|>", "<|im_end|>",           "<|eot_id|>",
        "<|eom_id|>",    "<|eot|>",         "<|return|>",           "<|call|>",
        "<end_of_turn>", "<eos>",           "<｜end▁of▁sentence｜>"};
    // Where <|return|> ends the answer, <|end|> only ends one of its messages.
    const bool has_return = parts_.vocabulary.Find("<|return|>") != kNoToken;
    for (const AddedToken& token : parts_.added_tokens) {
      if (std::find(std::begin(kEnds), std::end(kEnds), token.content) != std::end(kEnds) ||
          (token.content == "<|end|>" && !has_return)) {
        parts_.stop_ids.push_back(token.id);
      }
    }
    for (const int32_t id : {eos_id_, IdOf("eot"), IdOf("eom")}) {
      if (id != kNoToken) parts_.stop_ids.push_back(id);
    }
  }

  std::optional<TemplateSource> TemplateAt(const std::string& key) const {
    const auto text = keys_.Text(key);
    if (!text) return std::nullopt;
    return TemplateSource{std::string(*text), key};
  }

  void ReadChat() {
    parts_.chat.plain = TemplateAt("tokenizer.chat_template");
    parts_.chat.with_tools = TemplateAt("tokenizer.chat_template.tool_use");
    const std::pair<const char*, int32_t> roles[] = {
        {"bos_token", parts_.bos_id},     {"eos_token", eos_id_},
        {"unk_token", IdOf("unknown")},   {"pad_token", IdOf("padding")},
        {"sep_token", IdOf("seperator")}, {"mask_token", IdOf("mask")}};
    for (const auto& [name, id] : roles) {
      if (id == kNoToken) continue;
      RequireUtf8(parts_.vocabulary.TextOf(id), name);
      parts_.chat.named_tokens[name] = parts_.vocabulary.TextOf(id);
    }
  }

  const GgufKeys& keys_;
  std::vector<std::string_view> tokens_;
  std::span<const int64_t> types_;
  Parts parts_;
  int32_t eos_id_ = kNoToken;
};

}  // namespace

Parts ReadGguf(const GgufKeys& keys) { return GgufReader(keys).Read(); }

}  // namespace gs::tokenizer
