// Looks for nodes that an operator and its kernel take.
#include "probe_search.hpp"

#include <algorithm>
#include <cctype>

namespace gs::conformance {
namespace {

constexpr int kFreshNodes = 100;
constexpr int kChangedNodes = 3000;
constexpr size_t kMaxKept = 200;
constexpr int kNodesBetweenSearches = 100;
constexpr size_t kMaxInputs = 6;
constexpr gs_attribute_kind kKinds[] = {
    GS_ATTRIBUTE_INT,    GS_ATTRIBUTE_FLOAT,  GS_ATTRIBUTE_INTS,   GS_ATTRIBUTE_FLOATS,
    GS_ATTRIBUTE_STRING, GS_ATTRIBUTE_TENSOR, GS_ATTRIBUTE_STRINGS};

class ProbeSearch {
 public:
  ProbeSearch(Subject& subject, const Specimen& specimen, const Words& words)
      : subject_(subject), specimen_(specimen), words_(words) {}

  SearchResult Run() {
    for (int i = 0; i < kFreshNodes; ++i) {
      ProbeNode node;
      DrawInputs(node);
      Consider(node);
    }
    for (int i = 0; i < kChangedNodes; ++i) {
      if (i % kNodesBetweenSearches == 0) FindAttributes(NextToSearch());
      const Kept parent = PickKept();
      ProbeNode node = parent.node;
      for (size_t changes = subject_.Draw(1, 3); changes > 0; --changes) Change(node, parent.hints);
      Consider(node);
    }
    for (const auto& [name, kinds] : known_) {
      (names_taken_.contains(name) ? result_.attributes_tried : result_.attributes_missed)
          .insert(name);
    }
    return result_;
  }

 private:
  struct Kept {
    ProbeNode node;
    Words hints;  // The words of its refusal.
    bool is_taken;
    int searches = 0;  // For attributes.
  };

  // Later ones have mostly come further.
  const Kept& PickKept() {
    return kept_[std::max(subject_.Draw(0, kept_.size() - 1), subject_.Draw(0, kept_.size() - 1))];
  }

  // Each kept node has a turn, and the latest first. One that was taken comes before the rest.
  ProbeNode NextToSearch() {
    const auto urgency = [](const Kept& kept) { return std::pair(-kept.searches, kept.is_taken); };
    Kept& next = *std::ranges::max_element(kept_.rbegin(), kept_.rend(), {}, urgency);
    ++next.searches;
    return next.node;
  }

  void Consider(const ProbeNode& node) {
    const ProbeOutcome outcome = TryNode(subject_, specimen_, node);
    std::string answer = outcome.refusal;
    std::erase_if(answer, [](unsigned char c) { return std::isalpha(c) == 0; });  // No sizes.
    if (outcome.refusal.empty()) {
      ++result_.taken;
      for (const auto& [name, attribute] : node.attributes) {
        names_taken_.insert(name);
        if (known_.contains(name)) answer += StrCat(name, attribute.kind);
      }
    }
    if (kept_.size() < kMaxKept && answers_.insert(answer).second) {
      kept_.push_back({node, WordsIn(outcome.refusal), outcome.refusal.empty()});
    }
  }

  ProbeTensor DrawInput(const ProbeNode& node) {
    if (node.inputs.empty() || subject_.Draw(0, 1) == 0) return ProbeTensor::Draw(subject_);
    const gs_tensor& first = node.inputs[0].form;
    const gs_shape shape =
        subject_.Draw(0, 2) > 0 ? first.shape : ProbeTensor::Draw(subject_).form.shape;
    return ProbeTensor::DrawLike(subject_, first.type, shape);
  }

  void DrawInputs(ProbeNode& node) {
    node.inputs.clear();
    for (size_t left = subject_.Draw(0, 4); left > 0; --left)
      node.inputs.push_back(DrawInput(node));
  }

  void Set(ProbeNode& node, const std::string& name, gs_attribute_kind kind, const Words& hints) {
    ProbeAttribute& attribute = node.attributes[name] = ProbeAttribute::Draw(subject_, kind);
    attribute.text = subject_.Pick(hints.empty() ? words_ : hints);
  }

  void Change(ProbeNode& node, const Words& hints) {
    const size_t way = subject_.Draw(0, 9);
    if (way == 0) {
      DrawInputs(node);
    } else if (way == 1 && node.inputs.size() < kMaxInputs) {
      node.inputs.push_back(DrawInput(node));
    } else if (way <= 3 && !node.inputs.empty()) {
      node.inputs[subject_.Draw(0, node.inputs.size() - 1)] = DrawInput(node);
    } else if (way == 4) {
      node.output_count = subject_.Draw(1, 3);
    } else if (way <= 6 && !hints.empty()) {
      Set(node, subject_.Pick(hints), subject_.Pick(kKinds), hints);
    } else {
      for (const auto& [name, kinds] : known_) {
        if (subject_.Draw(0, known_.size()) < 2) Set(node, name, subject_.Pick(kinds), hints);
      }
    }
  }

  // Gives the node every word as an attribute, and narrows down those that change the outcome.
  void FindAttributes(const ProbeNode& node) {
    const ProbeOutcome plain = TryNode(subject_, specimen_, node);
    const ProbeAttribute any{GS_ATTRIBUTE_INT, {2}};
    // If every name matters, only the words of its refusals can lead the way.
    if (OutcomeWith(node, Words{"no_such_attribute"}, any) != plain) return;
    for (const gs_attribute_kind kind : kKinds) {
      FindAttributesWith(node, plain, {kind, {2}, "x"});
      if (!plain.refusal.empty() || kind == GS_ATTRIBUTE_STRING || kind == GS_ATTRIBUTE_STRINGS)
        continue;
      // An optional one may matter only beyond some limit.
      for (const int64_t number : {-1, 0, 1, 16}) FindAttributesWith(node, plain, {kind, {number}});
    }
  }

  void FindAttributesWith(const ProbeNode& node, const ProbeOutcome& plain,
                          const ProbeAttribute& value) {
    Words names = words_;
    std::erase_if(names, [&](const std::string& name) {
      return node.attributes.contains(name) || IsKnown(name, value.kind);
    });
    // Of two that matter only together, each order shows one.
    for (int order = 0; order < 2; ++order) {
      const ProbeOutcome with_all = OutcomeWith(node, names, value);
      if (with_all == plain || names.empty()) return;
      Narrow({node, names, value}, 0, plain, names.size(), with_all);
      std::ranges::reverse(names);
    }
  }

  bool IsKnown(const std::string& name, gs_attribute_kind kind) const {
    const auto found = known_.find(name);
    return found != known_.end() && std::ranges::count(found->second, kind) > 0;
  }

  struct Candidates {
    const ProbeNode& node;
    std::span<const std::string> names;
    const ProbeAttribute& value;
  };

  // The outcomes are those with the first `low` names, and with the first `high`.
  void Narrow(const Candidates& among, size_t low, const ProbeOutcome& at_low, size_t high,
              const ProbeOutcome& at_high) {
    if (at_low == at_high) return;
    if (high - low == 1) return Learn(among.node, among.names[low], among.value);
    const size_t middle = (low + high) / 2;
    const ProbeOutcome at_middle = OutcomeWith(among.node, among.names.first(middle), among.value);
    Narrow(among, low, at_low, middle, at_middle);
    Narrow(among, middle, at_middle, high, at_high);
  }

  // A fault is an outcome too. It is reported once a node with few attributes shows it.
  ProbeOutcome OutcomeWith(ProbeNode node, std::span<const std::string> names,
                           const ProbeAttribute& value) const {
    for (const std::string& name : names) node.attributes.emplace(name, value);
    try {
      return TryNode(subject_, specimen_, node);
    } catch (const Error& fault) {
      return {.refusal = fault.what()};
    }
  }

  void Learn(ProbeNode node, const std::string& name, const ProbeAttribute& value) {
    if (IsKnown(name, value.kind)) return;
    known_[name].push_back(value.kind);
    node.attributes[name] = value;
    Consider(node);
    if (value.kind != GS_ATTRIBUTE_STRING) return;
    // Unless a string is just another wrong kind, it names a mode, which is among the words too.
    const ProbeOutcome as_string = TryNode(subject_, specimen_, node);
    ProbeNode other = node;
    other.attributes[name].kind = GS_ATTRIBUTE_STRINGS;
    if (TryNode(subject_, specimen_, other) == as_string) return;
    for (const std::string& word : words_) {
      node.attributes[name].text = word;
      Consider(node);
    }
  }

  Subject& subject_;
  const Specimen& specimen_;
  const Words& words_;
  std::vector<Kept> kept_;
  std::set<std::string> answers_;
  std::map<std::string, std::vector<gs_attribute_kind>> known_;  // The kinds that matter, by name.
  std::set<std::string> names_taken_;
  SearchResult result_;
};

}  // namespace

SearchResult SearchForNodes(Subject& subject, const Specimen& specimen, const Words& words) {
  return ProbeSearch(subject, specimen, words).Run();
}

}  // namespace gs::conformance
