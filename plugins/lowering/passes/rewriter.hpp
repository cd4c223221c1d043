// What the fusions share: ways to read a pattern backwards from its last node, and to replace it.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "gearshift/cpp/node.hpp"
#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

inline constexpr std::string_view kFusedDomain = "gearshift";

// Reads a node's attributes as its operator does.
class AttributeReader : public gs::Node {
 public:
  explicit AttributeReader(const lowering::Node& node)
      : gs::Node(&described_), described_(DescribeNode(node)) {}
  AttributeReader(const AttributeReader&) = delete;
  AttributeReader& operator=(const AttributeReader&) = delete;

 private:
  gs_node described_;
};

// A fusion replaces only the last node of its pattern. The others die unless something else reads
// them, so an inner value that is used elsewhere is still computed.
//
// Every query accepts kNoValue and then finds nothing, so that they can be chained.
class Rewriter {
 public:
  // Returns the node that can take over root's output: its operator, inputs and attributes.
  using Rule = std::optional<Node> (*)(Rewriter& graph, const Node& root);

  // Backward lets the longest pattern win. Forward lets a rule extend its own results.
  enum class Direction { kForward, kBackward };

  // Keeps each replacement only if a kernel claims it.
  static void Apply(Graph& graph, const Target& target, Rule rule, Direction direction);

  const Value& value(ValueId id) const { return graph_.values[id]; }
  size_t rank(ValueId id) const { return value(id).shape.rank; }

  // The node that computes the value, if it is this operator.
  const Node* Producer(ValueId id, std::string_view op, std::string_view domain = "") const;

  // The same, if nothing else reads the value. Costly nodes must not be computed twice.
  const Node* SoleProducer(ValueId id, std::string_view op, std::string_view domain = "") const;

  // The first input of that producer.
  ValueId Operand(ValueId id, std::string_view op) const;

  // A two-input producer's inputs, in both orders. Empty if the producer is something else.
  std::vector<std::array<ValueId, 2>> Commuted(ValueId id, std::string_view op) const;

  // A float32 constant with one element.
  std::optional<float> Scalar(ValueId id) const;
  bool IsScalar(ValueId id, double expected) const;

  // x and c, if the value is x * c, or x / (1 / c), for a scalar c.
  std::optional<std::pair<ValueId, float>> Scaled(ValueId id) const;

  // x, if the value is x * factor or x + term.
  ValueId ScaledBy(ValueId id, double factor) const;
  ValueId ShiftedBy(ValueId id, double term) const;

  // A constant of shape [1, ..., 1, size], as [size].
  ValueId AsVector(ValueId id, int64_t size);

  ValueId AddConstant(const std::string& name, const std::vector<float>& elements);

 private:
  Rewriter(Graph& graph, const Target& target);

  bool MayFuse(const Node& node) const;
  bool IsClaimed(const Node& replacement) const;
  void Replace(size_t index, Node replacement);
  bool IsDead(const Node& node) const;
  ValueId Track(ValueId added);

  Graph& graph_;
  const Target& target_;
  std::vector<size_t> producers_;
  std::vector<size_t> readers_;  // How many live nodes and graph outputs read each value.
};

}  // namespace gs::lowering
