// TensorRT-LLM's placement YAML, read from yaml-cpp's events. Its tree accepts duplicate keys and
// cyclic aliases, hides a second document and misreads numbers.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "dumps/placement_formats.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMaxPlacementYamlBytes = size_t{8} << 20;
constexpr size_t kMaxPlacementYamlDepth = 32;

struct YamlItem {
  enum class Kind { kScalar, kList, kMap };

  Kind kind = Kind::kScalar;
  YAML::Mark mark;
  std::string text;
  std::vector<const YamlItem*> children;  // Of a map: keys and values in turn.
};

// An alias shares its anchor's item, so the tree is never larger than the text.
class YamlDocument final : public YAML::EventHandler {
 public:
  YamlDocument(std::string path, const std::string& text) : path_(std::move(path)) {
    std::istringstream stream(text);
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::Exception& error) {
      const bool is_pasted = text.find("\u00A0") != std::string::npos;
      Check(false, error.mark, "malformed YAML: ", error.msg,
            is_pasted ? "; replace the file's no-break spaces with plain ones" : "");
    }
    Require(!items_.empty(), path_, ": the file holds only comments");
  }

  const YamlItem& root() const { return items_.front(); }

  template <typename... Parts>
  void Check(bool condition, const YAML::Mark& mark, const Parts&... parts) const {
    Require(condition, path_, ':', std::max(mark.line, 0) + 1, ':', std::max(mark.column, 0) + 1,
            ": ", parts...);
  }

  int32_t Integer(const YamlItem& item, std::string_view what) const {
    int32_t value = -1;
    const char* end = item.text.data() + item.text.size();
    const bool is_whole = std::from_chars(item.text.data(), end, value).ptr == end;
    // The server's YAML reads 010 as 8.
    const bool is_octal = item.text.size() > 1 && item.text.starts_with('0');
    if (!is_whole || is_octal || value < 0 || value > kMaxExpertId) {
      Check(false, item.mark, "expected ", what, " from 0 to ", kMaxExpertId,
            " without leading zeros, but found ",
            item.kind == YamlItem::Kind::kScalar ? Excerpt(item.text) : "a list or a mapping");
    }
    return value;
  }

 private:
  // A closing "---" opens an empty document.
  void OnDocumentStart(const YAML::Mark& mark) override {
    Check(++documents_ <= 2, mark, "stray text, or more than one document");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ == 1) OnScalar(mark, "", anchor, "");
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Open(YamlItem::Kind::kScalar, mark, anchor).text = value;
    Close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Check(anchored_.contains(anchor), mark, "this alias refers to a value that holds it");
    open_.back().first->children.push_back(anchored_[anchor]);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(YamlItem::Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(YamlItem::Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override {
    const std::vector<const YamlItem*>& children = open_.back().first->children;
    std::set<std::string_view> keys;
    for (size_t i = 0; i < children.size(); i += 2) {
      const YamlItem& key = *children[i];
      Check(key.text != "<<", key.mark, "merge keys are not read; write the entries out");
      Check(keys.insert(key.text).second, key.mark, "the key ", Excerpt(key.text),
            " appears twice");
    }
    Close();
  }

  YamlItem& Open(YamlItem::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    Check(documents_ == 1, mark, "a file may hold one document, and a second starts here");
    Check(open_.size() < kMaxPlacementYamlDepth, mark, "values may nest at most ",
          kMaxPlacementYamlDepth, " levels");
    YamlItem& item = items_.emplace_back(YamlItem{kind, mark, "", {}});
    if (!open_.empty()) open_.back().first->children.push_back(&item);
    open_.emplace_back(&item, anchor);
    return item;
  }
  void Close() {
    const auto [item, anchor] = open_.back();
    if (anchor != YAML::NullAnchor) anchored_[anchor] = item;
    open_.pop_back();
  }

  std::string path_;
  std::deque<YamlItem> items_;
  std::vector<std::pair<YamlItem*, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, const YamlItem*> anchored_;
  int documents_ = 0;
};

const YamlItem* FindYamlMember(const YamlItem& map, std::string_view key) {
  if (map.kind != YamlItem::Kind::kMap) return nullptr;
  for (size_t i = 0; i + 1 < map.children.size(); i += 2) {
    if (map.children[i]->text == key) return map.children[i + 1];
  }
  return nullptr;
}

// The server's own options file may hold the placement in place of its path.
const YamlItem& FindBalancerSettings(const YamlItem& root) {
  const YamlItem* settings = &root;
  for (const std::string_view key : {"moe_config", "load_balancer"}) {
    if (const YamlItem* inner = FindYamlMember(*settings, key)) settings = inner;
  }
  return *settings;
}

}  // namespace

PlacementFile ReadYamlPlacement(const std::string& path, const std::string& text) {
  Require(text.size() <= kMaxPlacementYamlBytes, path, ": it has ", text.size(),
          " bytes; the limit is ", kMaxPlacementYamlBytes);
  const YamlDocument document(path, text);
  const YamlItem& settings = FindBalancerSettings(document.root());
  const YamlItem* table = FindYamlMember(settings, "initial_global_assignments");
  const YamlItem* slots = FindYamlMember(settings, "num_slots");
  if (table == nullptr || slots == nullptr) {
    Fail(GS_INVALID_ARGUMENT, path, ": the key ",
         table == nullptr ? "initial_global_assignments" : "num_slots", " is missing");
  }
  document.Check(table->kind == YamlItem::Kind::kMap && !table->children.empty(), table->mark,
                 "initial_global_assignments must map layer numbers to lists of experts");

  PlacementFile file;
  file.path = path;
  file.format = PlacementFile::Format::kTrtllm;
  if (const YamlItem* updates = FindYamlMember(settings, "layer_updates_per_iter")) {
    file.is_static = updates->text.find_first_not_of("0.") == std::string::npos;
  }
  Placement& placement = file.placement;
  placement.layers = table->children.size() / 2;
  placement.ranks = 1;
  placement.slots = static_cast<size_t>(document.Integer(*slots, "a number of slots"));
  document.Check(placement.slots > 0 && placement.layers * placement.slots <= GS_MAX_LOAD_CELLS,
                 slots->mark, "a placement needs from 1 to ", GS_MAX_LOAD_CELLS,
                 " slots in all layers");

  std::map<int32_t, const YamlItem*> rows;
  for (size_t i = 0; i < table->children.size(); i += 2) {
    const YamlItem& key = *table->children[i];
    const YamlItem& row = *table->children[i + 1];
    const int32_t layer = document.Integer(key, "a layer number");
    document.Check(rows.emplace(layer, &row).second, key.mark, "layer ", layer, " appears twice");
    document.Check(row.kind == YamlItem::Kind::kList, key.mark, "layer ", layer,
                   " must have a list of experts");
    document.Check(row.children.size() == placement.slots, key.mark, "layer ", layer, " has ",
                   row.children.size(), " slots, but num_slots is ", placement.slots);
  }
  for (const auto& [layer, row] : rows) {
    placement.numbering.numbers.push_back(static_cast<uint32_t>(layer));
    for (const YamlItem* id : row->children) {
      placement.experts.push_back(document.Integer(*id, "an expert id"));
    }
  }
  return file;
}

}  // namespace gs::hotspot
