// What the fusions share: ways to read a pattern backwards from its last node, and to replace it.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "gearshift/cpp/node.hpp"
#include "graph/graph.hpp"
#include "passes/placer.hpp"

namespace gs::lowering {

inline constexpr std::string_view kFusedDomain = "gearshift";

// Nodes that rules write.
Node StandardNode(std::string op, std::vector<ValueId> inputs);
Node FusedNode(std::string op, std::vector<ValueId> inputs);
Node CastNode(ValueId input, gs_type type);

// The two are the same number, or the same symbol.
constexpr bool IsSameSize(int64_t a, int64_t b) { return a == b && a != GS_UNKNOWN_SIZE; }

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

// The node's attributes with their defaults, by a definition of gearshift/ops that has accepted it.
template <typename Definition>
Definition DefinitionOf(const Node& node) {
  const AttributeReader reader(node);
  return Definition(reader);
}

// A fusion replaces only the last node of its pattern. The others die unless something else reads
// them, so an inner value that is used elsewhere is still computed.
//
// Every query accepts kNoValue and then finds nothing, so that they can be chained.
class Rewriter {
 public:
  // Returns the node that can take over root's output: its operator, inputs and attributes. Any
  // outputs after its first are taken from earlier nodes, and nothing before root may read them.
  using Rule = std::function<std::optional<Node>(Rewriter& graph, const Node& root)>;

  struct Manner {
    // Backward lets the longest pattern win. Forward lets a rule extend its own results.
    bool backward;
    // For a pattern that is far too costly to run as it is written, on any backend.
    bool may_leave_accelerator;
    // For the rules that follow, which look at how constants were made.
    bool keeps_folded_nodes;
  };

  // Keeps each replacement only if a kernel claims it, and if it moves no arithmetic from the
  // accelerator to the CPU.
  static void Apply(Graph& graph, const Placer& placer, const Rule& rule, Manner manner);

  const Value& value(ValueId id) const { return graph_.values[id]; }
  size_t rank(ValueId id) const { return value(id).shape.rank; }
  gs_shape shape(ValueId id) const { return id == kNoValue ? gs_shape{} : value(id).shape; }

  // How many live nodes and graph outputs read the value.
  size_t readers(ValueId id) const { return readers_[id]; }

  // The node that computes the value, if it is this operator.
  const Node* Producer(ValueId id, std::string_view op, std::string_view domain = "") const;

  // The same, if nothing else reads the value. Costly nodes must not be computed twice.
  const Node* SoleProducer(ValueId id, std::string_view op, std::string_view domain = "") const;

  // A live node of this operator that reads the value, among those that this rule has emitted.
  const Node* EmittedReader(ValueId id, std::string_view op) const;

  // The first input of that producer.
  ValueId Operand(ValueId id, std::string_view op) const;

  // A two-input producer's inputs, in both orders. Empty if the producer is something else.
  std::vector<std::array<ValueId, 2>> Commuted(ValueId id, std::string_view op) const;

  // The wider float that this 16-bit one is rounded from, or the 16-bit one that this is a wider
  // copy of; or else the value itself.
  ValueId BeforeRounding(ValueId id) const;
  ValueId BeforeWidening(ValueId id) const;

  // A constant with one element, of a float type.
  std::optional<float> Scalar(ValueId id) const;
  bool IsScalar(ValueId id, double expected) const;

  // The elements of a constant of this type, or none.
  template <typename T>
  std::vector<T> Constants(ValueId id) const {
    if (id == kNoValue || !value(id).constant || value(id).type != kTypeOf<T>) return {};
    std::vector<T> elements(ElementCount(value(id).shape));
    std::ranges::copy(value(id).constant->bytes(), reinterpret_cast<std::byte*>(elements.data()));
    return elements;
  }

  // Those of a Clip, if both are constant numbers.
  std::optional<std::pair<float, float>> ClipBounds(const Node& clip) const;

  // A short int64 list, such as a shape, whose elements are constants or symbols.
  std::optional<gs_shape> Sizes(ValueId id) const;

  // An int64 constant with one element.
  std::optional<int64_t> Integer(ValueId id) const;

  // The shape that a Reshape asks for, with the sizes that it copies filled in. It may hold a -1.
  std::optional<gs_shape> Request(const Node& reshape) const;

  // True if the Reshape provably asks for this shape.
  bool Requests(const Node& reshape, const gs_shape& wanted) const;

  // x and c, if the value is x * c, or x / (1 / c), for a scalar c.
  std::optional<std::pair<ValueId, float>> Scaled(ValueId id) const;

  // x, if the value is x * factor or x + term.
  ValueId ScaledBy(ValueId id, double factor) const;
  ValueId ShiftedBy(ValueId id, double term) const;

  // A constant of shape [1, ..., 1, size], as [size].
  ValueId AsVector(ValueId id, int64_t size);

  // The value in that type.
  ValueId As(gs_type type, ValueId id);

  ValueId AddConstant(Value constant) { return Track(graph_.Add(std::move(constant))); }
  ValueId AddFloats(const std::string& name, const std::vector<float>& elements, gs_type type);
  ValueId AddIntegers(const std::vector<int64_t>& elements);

  // Puts a node with one output before root, and returns that output. It stays only if the rule's
  // replacement does. If no kernel claims it, this returns kNoValue and the replacement is dropped.
  // A rule that knows the shape better than inference can may give it.
  ValueId Emit(Node node, std::optional<gs_shape> known = std::nullopt);

 private:
  struct Emitted {
    Node node;
    size_t root;
  };

  Rewriter(Graph& graph, const Placer& placer, Manner manner);

  void Try(const Rule& rule, size_t index);
  void InsertEmitted();
  const Node& NodeAt(size_t index) const;
  bool MayFuse(const Node& node) const;
  std::optional<gs_tensor> InferIfClaimed(const Node& node) const;
  bool MayReplaceRoot(const Node& replacement) const;
  bool TakesFromAccelerator(const Node& replacement) const;
  std::vector<const Node*> DisplacedBy(const Node& replacement) const;
  bool IsReadBeforeRoot(ValueId id) const;
  void ReplaceRoot(Node replacement);
  void Release(std::vector<ValueId> dropped);
  bool IsDead(const Node& node) const;
  ValueId Track(ValueId added);

  Graph& graph_;
  const Placer& placer_;
  Manner manner_;
  std::vector<size_t> producers_;  // Those past the graph's nodes are in emitted_.
  std::vector<size_t> readers_;
  std::deque<Emitted> emitted_;
  size_t kept_ = 0;  // How many of those belong to rules that have succeeded.
  size_t root_ = 0;
  bool emit_failed_ = false;
};

}  // namespace gs::lowering
