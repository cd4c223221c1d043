// Builds the tree from yaml-cpp's events. Its own tree accepts duplicate keys and cyclic aliases,
// ignores merge keys and later documents, and has no limits.
#include "pipeline/yaml_tree.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "base/json.hpp"
#include "base/mistakes.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::framework {
namespace {

using Kind = YamlNode::Kind;
using NodePointer = std::shared_ptr<const YamlNode>;

constexpr size_t kMaxYamlBytes = 1 << 20;
constexpr size_t kMaxYamlDepth = 32;
constexpr size_t kMaxExpandedNodes = 100'000;
constexpr size_t kMaxExpandedBytes = 4 << 20;

// yaml-cpp lets a quotation run to the end of the file. Such a one swallows this comment, which
// follows the text and cannot be part of a sensible one.
constexpr std::string_view kEndComment = "#\x01\x02\x03";

struct Expansion {
  size_t nodes = 0;
  size_t bytes = 0;
};

NodePointer NullAt(const std::string& place) {
  return std::make_shared<YamlNode>(YamlNode{.place = place});
}

void MergeInto(YamlNode& map, std::set<std::string>& names, const YamlNode& source) {
  if (source.kind == Kind::kList) {
    for (const NodePointer& item : source.items) MergeInto(map, names, *item);
    return;
  }
  Require(source.kind == Kind::kMap, source.place, ": << takes a mapping or a list of mappings");
  for (const YamlNode::Entry& entry : source.entries) {
    if (names.insert(entry.name).second) map.entries.push_back(entry);
  }
}

// The items are keys and values in turn. A mapping's own keys win, and then the earlier merges.
void PairUp(YamlNode& map) {
  const std::vector<NodePointer> items = std::exchange(map.items, {});
  std::set<std::string> names;
  NodePointer merged;
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    const YamlNode& key = *items[i];
    Require(key.kind == Kind::kScalar, key.place, ": a key must be a name");
    Require(names.insert(key.text).second, key.place, ": the key ", Quote(key.text),
            " appears twice");
    NodePointer value = items[i + 1];
    // The parser places an empty value at the next key.
    if (value->kind == Kind::kNull) value = NullAt(key.place);
    if (key.text == "<<") {
      merged = value;
    } else {
      map.entries.push_back({key.text, key.place, value});
    }
  }
  if (merged) MergeInto(map, names, *merged);
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

  NodePointer Build(const std::string& text) {
    const Strings lines = Split(text, '\n');
    RefusePastingDamage(lines);
    std::istringstream stream(StrCat(text, kEndComment, '\n'));
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::Exception& error) {
      Explain(error, lines);
    }
    return root_ ? root_ : NullAt(Place(YAML::Mark()));
  }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
    Expansion before;
  };

  // A closing "---" makes an empty second document, which does no harm.
  void OnDocumentStart(const YAML::Mark& mark) override {
    Require(++documents_ <= 2, Place(mark), ": stray text, or more than one document");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ > 1) return;
    Begin(Kind::kNull, mark, "", anchor);
    End();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode& node = Begin(Kind::kScalar, mark, tag, anchor);
    Require(value.find(kEndComment) == std::string::npos, node.place,
            ": this quotation is never closed");
    Require(IsUtf8(value), node.place, ": this text is not UTF-8; save the file as UTF-8");
    if (tag == "!") last_quotation_ = mark;
    node.text = value;
    Count({.bytes = value.size()}, mark);
    End();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    Require(found != anchored_.end(), Place(mark), ": this alias refers to a value that holds it");
    Count(found->second.second, mark);
    Attach(found->second.first);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Begin(Kind::kList, mark, tag, anchor);
  }
  void OnSequenceEnd() override { End(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Begin(Kind::kMap, mark, tag, anchor);
  }
  void OnMapEnd() override {
    PairUp(open_.back().node);
    End();
  }

  YamlNode& Begin(Kind kind, const YAML::Mark& mark, const std::string& tag,
                  YAML::anchor_t anchor) {
    const std::string place = Place(mark);
    Require(documents_ == 1, place, ": a second document starts here, and a file may hold one");
    Require(open_.size() < kMaxYamlDepth, place, ": values may nest at most ", kMaxYamlDepth,
            " levels");
    Require(tag.size() <= 1 || tag.starts_with("tag:yaml.org,2002:"), place, ": the tag ",
            Quote(tag), " is not supported; quote a text that starts with !");
    open_.push_back({{kind, place}, anchor, expansion_});
    Count({.nodes = 1}, mark);
    return open_.back().node;
  }

  void End() {
    Open done = std::move(open_.back());
    open_.pop_back();
    const NodePointer node = std::make_shared<YamlNode>(std::move(done.node));
    if (done.anchor != YAML::NullAnchor) {
      anchored_[done.anchor] = {
          node, {expansion_.nodes - done.before.nodes, expansion_.bytes - done.before.bytes}};
    }
    Attach(node);
  }

  void Attach(const NodePointer& node) {
    if (open_.empty()) {
      root_ = node;
    } else {
      open_.back().node.items.push_back(node);
    }
  }

  void Count(Expansion more, const YAML::Mark& mark) {
    expansion_.nodes += more.nodes;
    expansion_.bytes += more.bytes;
    if (expansion_.nodes > kMaxExpandedNodes || expansion_.bytes > kMaxExpandedBytes) {
      Fail(GS_INVALID_ARGUMENT, Place(mark),
           ": with its aliases expanded, a file may hold at most ", kMaxExpandedNodes,
           " values and ", kMaxExpandedBytes, " bytes");
    }
  }

  std::string Place(const YAML::Mark& mark) const {
    return StrCat(path_, ':', std::max(mark.line, 0) + 1, ':', std::max(mark.column, 0) + 1);
  }

  // Text copied from a web page brings these along, and the parser takes them for parts of names.
  void RefusePastingDamage(const Strings& lines) const {
    YAML::Mark mark;
    for (const std::string_view line : lines) {
      Require(!line.starts_with("```"), Place(mark), ": remove this Markdown fence");
      if (const size_t space = line.find("\u00A0"); space != std::string_view::npos) {
        std::string_view before = line.substr(0, space);
        before.remove_prefix(std::min(space, before.find_first_not_of(" -")));
        if (before.empty() || (before.ends_with(':') && IsName(before, "-:"))) {
          mark.column = static_cast<int>(space);
          Fail(GS_INVALID_ARGUMENT, Place(mark), ": replace this no-break space with a plain one");
        }
      }
      ++mark.line;
    }
  }

  // The parser's words seldom name the cause, so the usual causes are added.
  [[noreturn]] void Explain(const YAML::Exception& error, const Strings& lines) const {
    const auto line_at = [&](const YAML::Mark& mark) -> std::string_view {
      return lines[std::min(static_cast<size_t>(mark.line), lines.size() - 1)];
    };
    const std::string_view line = line_at(error.mark);
    std::string hint;
    if (std::ranges::count(line_at(last_quotation_), '"') == 1) {
      hint = StrCat("; is the quotation at ", Place(last_quotation_), " closed?");
    } else if (Contains(line.substr(0, line.find_first_not_of(" \t")), '\t')) {
      hint = "; indent with spaces, not tabs";
    } else if (line.find("${") != std::string_view::npos) {
      hint = "; between brackets or braces, put quotation marks around a ${reference}";
    }
    Fail(GS_INVALID_ARGUMENT, Place(error.mark), ": malformed YAML: ", error.msg, hint);
  }

  const std::string path_;
  NodePointer root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, std::pair<NodePointer, Expansion>> anchored_;
  Expansion expansion_;
  YAML::Mark last_quotation_ = YAML::Mark::null_mark();
  int documents_ = 0;
};

}  // namespace

NodePointer ReadYamlFile(const std::string& path) {
  return TreeBuilder(path).Build(At(path, [&] { return ReadTextFile(path, kMaxYamlBytes); }));
}

}  // namespace gs::framework
