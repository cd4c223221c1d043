#include "schema/grammar.hpp"

#include <array>

#include "gearshift/cpp/error.hpp"

namespace gs::text {

Grammar::Node Grammar::NewNode() {
  RequireSupport(edges_.size() < kMaxNodes, "its grammar needs more than ", kMaxNodes,
                 " states; lower its lengths, or share parts through $ref");
  edges_.emplace_back();
  return static_cast<Node>(edges_.size() - 1);
}

Grammar::Node Grammar::AfterCall(Node from, Node rule) {
  const Node after = NewNode();
  Call(from, rule, after);
  return after;
}

Grammar::Node Grammar::AfterText(Node from, std::string_view text) {
  for (const char byte : text) {
    const Node after = NewNode();
    Bytes(from, static_cast<uint8_t>(byte), static_cast<uint8_t>(byte), after);
    from = after;
  }
  return from;
}

// A node for each length of the marker's start with which the text may end.
Grammar::Node Grammar::AfterAnyTextUpTo(Node from, std::string_view marker, bool may_end) {
  std::vector<Node> nodes(marker.size() + 1);
  for (Node& node : nodes) node = NewNode();
  Link(from, nodes[0]);
  std::array<size_t, 256> next{};
  std::vector<std::array<size_t, 256>> steps;
  size_t fallback = 0;  // Where the text would stand without its first byte.
  for (size_t length = 0; length < marker.size(); ++length) {
    const auto byte = static_cast<uint8_t>(marker[length]);
    if (length > 0) {
      next = steps[fallback];
      fallback = next[byte];
    }
    next[byte] = length + 1;
    steps.push_back(next);
    for (int low = 0, high = 0; low <= UINT8_MAX; low = ++high) {
      while (high < UINT8_MAX && next[high + 1] == next[low]) ++high;
      Bytes(nodes[length], low, high, nodes[next[low]]);
    }
    if (may_end) Link(nodes[length], kEnd);
  }
  return nodes.back();
}

void Grammar::Numerals(Node from, Node to, uint64_t low, uint64_t high, uint64_t base,
                       size_t length, const AddDigits& add_digits, size_t place) {
  if (low > high) return;
  if (place == length) return Link(from, to);
  uint64_t unit = 1;
  for (size_t later = place + 1; later < length; ++later) unit *= base;
  // At most three runs: a first digit whose tails are cut short, whole ones, and another such.
  while (low <= high) {
    const uint64_t whole = low % unit == 0 ? (high - low + 1) / unit : 0;
    const uint64_t last =
        whole > 0 ? low + whole * unit - 1 : std::min(high, low - low % unit + unit - 1);
    const Node rest = NewNode();
    add_digits(from, rest, place, static_cast<int>(low / unit), static_cast<int>(last / unit));
    Numerals(rest, to, low % unit, last % unit, base, length, add_digits, place + 1);
    low = last + 1;
  }
}

void Grammar::DropDeadEnds() {
  std::vector<std::vector<std::pair<Node, const Edge*>>> waiting_for(edges_.size());
  for (Node node = 0; node < edges_.size(); ++node) {
    for (const Edge& edge : edges_[node]) {
      waiting_for[edge.to].emplace_back(node, &edge);
      if (edge.rule != kEnd) waiting_for[edge.rule].emplace_back(node, &edge);
    }
  }
  std::vector<bool> is_live(edges_.size());
  const auto is_dead = [&](const Edge& edge) { return !is_live[edge.to] || !is_live[edge.rule]; };
  is_live[kEnd] = true;
  for (std::vector<Node> fresh = {kEnd}; !fresh.empty();) {
    const Node live = fresh.back();
    fresh.pop_back();
    for (const auto& [node, edge] : waiting_for[live]) {
      if (is_live[node] || is_dead(*edge)) continue;
      is_live[node] = true;
      fresh.push_back(node);
    }
  }
  for (std::vector<Edge>& edges : edges_) std::erase_if(edges, is_dead);
}

}  // namespace gs::text
