// A context-free language of bytes, as a graph. A rule is a node: its texts are the ways from there
// to kEnd. An edge takes a byte, or a text of a rule, or nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace gs::text {

class Grammar {
 public:
  using Node = uint32_t;
  static constexpr Node kEnd = 0;
  static constexpr Node kRoot = 1;
  static constexpr size_t kMaxNodes = 1'000'000;

  struct Edge {
    bool takes_byte() const { return low <= high; }

    Node to;
    Node rule = kEnd;  // Whose only text is the empty one.
    uint8_t low = 1;
    uint8_t high = 0;
  };

  // Adds edges for the digits from `low` to `high` at one place of a numeral.
  using AddDigits = std::function<void(Node from, Node to, size_t place, int low, int high)>;

  Grammar() : edges_(2) {}

  std::span<const Edge> EdgesOf(Node node) const { return edges_[node]; }

  size_t size() const { return edges_.size(); }

  Node NewNode();
  void Add(Node from, Edge edge) { edges_[from].push_back(edge); }
  void Link(Node from, Node to) { Add(from, {to}); }
  void Call(Node from, Node rule, Node to) { Add(from, {to, rule}); }
  void Bytes(Node from, int low, int high, Node to) {
    Add(from, {to, kEnd, static_cast<uint8_t>(low), static_cast<uint8_t>(high)});
  }

  // These return a new node, at which they end.
  Node AfterCall(Node from, Node rule);
  Node AfterText(Node from, std::string_view text);
  // Any bytes, up to and with the first time that the marker comes. With may_end, the rule may also
  // end before that.
  Node AfterAnyTextUpTo(Node from, std::string_view marker, bool may_end);

  // The numerals of `length` digits in a base, whose values lie from low to high. The first digit
  // takes whatever the others cannot hold.
  void Numerals(Node from, Node to, uint64_t low, uint64_t high, uint64_t base, size_t length,
                const AddDigits& add_digits, size_t place = 0);

  // Removes the edges from which no way leads to the end.
  void DropDeadEnds();

 private:
  std::vector<std::vector<Edge>> edges_;
};

}  // namespace gs::text
