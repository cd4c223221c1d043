// Moves the widening of a weight into the nodes that read it. Only constants have types here.
#include "gearshift/ops/elementwise/cast.hpp"
#include "gearshift/ops/moe/inputs.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "gearshift/ops/products/inputs.hpp"
#include "gearshift/ops/products/matmul.hpp"
#include "gearshift/ops/quantisation/conversions.hpp"
#include "graph/node_binding.hpp"
#include "passes/precision.hpp"
#include "passes/propagate.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

class WeightNarrower {
 public:
  WeightNarrower(Graph& graph, const Placer& placer)
      : graph_(graph), placer_(placer), producers_(graph.Producers()) {
    if (placer.has_accelerator()) written_ = graph;
  }

  void Run() {
    std::map<size_t, Node> followers;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      Node& node = graph_.nodes[i];
      if (!MayRewrite(node)) continue;
      std::optional<Node> follower = WithContext([&] { return Visit(node); }, node);
      if (placer_.has_accelerator() && TakesFromAccelerator(written_.nodes[i], node)) {
        node = written_.nodes[i];
      } else if (follower) {
        followers.emplace(i, std::move(*follower));
      }
    }
    std::vector<Node> nodes;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      nodes.push_back(std::move(graph_.nodes[i]));
      if (followers.contains(i)) nodes.push_back(std::move(followers.at(i)));
    }
    graph_.nodes = std::move(nodes);
  }

 private:
  // Older opsets spell these operators in other ways.
  bool MayRewrite(const Node& node) const {
    constexpr int64_t kFirstOpset = 7;
    return node.outputs.size() == 1 && node.outputs[0] != kNoValue &&
           (!node.domain.empty() || node.opset >= kFirstOpset) &&
           placer_.target().registry().IsStandard(node);
  }

  // One that its definition refuses stays as it is, to be refused by name when shapes are inferred.
  bool IsAccepted(const Node& node) const {
    const OwnedStatus refusal(Guard([&] {
      const ShapeFunction configured(placer_.target().registry().OperatorFor(node),
                                     LoadTimeNode(graph_, node).get());
    }));
    return refusal == nullptr;
  }

  bool TakesFromAccelerator(const Node& plain, Node narrow) {
    if (narrow.inputs == plain.inputs) return false;
    if (!typed_) PropagateShapes(typed_.emplace(written_), placer_.target());
    const auto is_typed = [&](ValueId id) { return typed_->values[id].type != 0; };
    if (!std::ranges::all_of(Present(plain.outputs), is_typed)) return false;

    LoadTimeNode bound(*typed_, plain);
    for (size_t i = 0; i < plain.inputs.size(); ++i) {
      // If the node stays, what widens its weights is folded.
      if (ProducerOf(plain.inputs[i]) != nullptr && i > 0 && plain.inputs[i] != narrow.input(i)) {
        bound.input(i).flags |= GS_TENSOR_CONSTANT;
      }
    }
    narrow.outputs = plain.outputs;
    return placer_.Accelerates(*typed_, plain, bound.get()) &&
           !placer_.Accelerates(*typed_, narrow, LoadTimeNode(*typed_, narrow).get());
  }

  // Returns a node that must follow the rewritten one.
  std::optional<Node> Visit(Node& node) {
    if ((node.Is("MatMul") || node.Is("Gemm")) && IsAccepted(node)) return VisitProduct(node);
    if (node.Is("Gather") && IsAccepted(node)) return VisitGather(node);
    if (node.domain == kFusedDomain && node.op == "Linear") VisitLinear(node);
    if (node.domain != "com.microsoft") return std::nullopt;
    if (node.op == "MatMulNBits") SkipCast(node, ProductInputs(node.op).b_scale);
    if (node.op != "MoE" && node.op != "QMoE") return std::nullopt;
    for (const size_t product : {0, 1}) {
      const ExpertInputs inputs(AttributeReader(node), product);
      SkipCast(node, node.op == "MoE" ? inputs.weights : inputs.scales);
    }
    return std::nullopt;
  }

  const Node* ProducerOf(ValueId id) const {
    if (id >= producers_.size() || producers_[id] == kNoNode) return nullptr;
    const Node& node = graph_.nodes[producers_[id]];
    return MayRewrite(node) && IsAccepted(node) ? &node : nullptr;
  }

  bool IsConstant(ValueId id) const { return id != kNoValue && graph_.values[id].constant; }

  // The 16-bit constant that the value is a float32 copy of, or else the value itself.
  ValueId BeforeCast(ValueId id) const {
    const Node* cast = ProducerOf(id);
    const bool widens = cast != nullptr && cast->Is("Cast") && IsConstant(cast->input(0)) &&
                        IsHalf(graph_.values[cast->input(0)].type) &&
                        DefinitionOf<ops::Cast>(*cast).to == GS_FLOAT32;
    return widens ? cast->input(0) : id;
  }

  void SkipCast(Node& node, size_t input) const {
    if (input < node.inputs.size()) node.inputs[input] = BeforeCast(node.inputs[input]);
  }

  // The node that dequantises constants into this float32 value.
  const Node* DequantiserOf(ValueId id) const {
    const Node* node = ProducerOf(id);
    if (node == nullptr || node->inputs.size() > 3 ||
        (node->op != "DequantizeLinear" && node->QualifiedOp() != "gearshift.Dequantize")) {
      return nullptr;
    }
    const bool is_constant = IsConstant(node->input(0)) && IsConstant(BeforeCast(node->input(1))) &&
                             (node->input(2) == kNoValue || IsConstant(node->input(2)));
    const gs_type named = DefinitionOf<ops::Dequantize>(*node).type;
    return is_constant && graph_.values[node->input(1)].type == GS_FLOAT32 &&
                   (named == 0 || named == GS_FLOAT32)
               ? node
               : nullptr;
  }

  // The node writes a new value, and the follower reads that and writes the old one.
  Node Follow(Node& node, Node follower) {
    const ValueId between = graph_.Add({.name = graph_.values[node.outputs[0]].name + "/narrow"});
    follower.name = StrCat(node.name, '/', follower.op);
    follower.index = node.index;
    follower.inputs.insert(follower.inputs.begin(), between);
    follower.outputs = std::exchange(node.outputs, {between});
    return follower;
  }

  static void BecomeFused(Node& node, const char* op, std::vector<ValueId> inputs,
                          Attributes attributes) {
    node.domain = kFusedDomain;
    node.op = op;
    node.opset = 1;
    node.inputs = std::move(inputs);
    node.attributes = std::move(attributes);
  }

  std::optional<Node> VisitGather(Node& gather) {
    const ValueId table = gather.inputs[0];
    if (const Node* from = DequantiserOf(table); from != nullptr) {
      Attributes attributes = from->attributes;
      attributes.SetInt("gather_axis", DefinitionOf<ops::Gather>(gather).axis)
          .SetInt("output_dtype", GS_FLOAT32);
      BecomeFused(gather, "Dequantize",
                  {from->input(0), BeforeCast(from->input(1)), from->input(2),
                   gather.input(ops::Gather::kIndices)},
                  attributes);
    }
    if (BeforeCast(table) == table) return std::nullopt;
    gather.inputs[0] = BeforeCast(table);
    Node cast{.op = "Cast", .opset = gather.opset};
    cast.attributes.SetInt("to", GS_FLOAT32);
    return Follow(gather, std::move(cast));
  }

  std::optional<Node> VisitProduct(Node& product) {
    ValueId weight = product.input(ops::Gemm::kB);
    bool transposed = false;
    if (product.Is("Gemm")) {
      const auto gemm = DefinitionOf<ops::Gemm>(product);
      if (gemm.transposes_a || gemm.alpha != 1 || gemm.beta != 1) return std::nullopt;
      transposed = gemm.transposes_b;
    }
    if (const Node* transpose = ProducerOf(weight); transpose && transpose->Is("Transpose")) {
      const auto op = DefinitionOf<ops::Transpose>(*transpose);
      const std::span<const int64_t> order = op.order.axes();
      if (!order.empty() && !std::ranges::equal(order, std::array{1, 0})) return std::nullopt;
      weight = transpose->input(0);
      transposed = !transposed;
    }

    std::vector<ValueId> inputs{product.input(0), BeforeCast(weight), kNoValue, kNoValue};
    Attributes attributes;
    if (const Node* from = DequantiserOf(weight); from && ScalesFollowColumns(*from, transposed)) {
      inputs[kLinearWeight] = from->input(0);
      inputs.insert(inputs.end(), {BeforeCast(from->input(1)), from->input(2)});
      attributes = from->attributes;
    } else if (BeforeCast(weight) == weight || !IsMatrix(graph_.values[BeforeCast(weight)].shape)) {
      return std::nullopt;
    }
    const Node sum{.op = "Add", .opset = product.opset, .inputs = {product.input(ops::Gemm::kC)}};
    BecomeFused(product, "NarrowLinear", inputs, attributes.SetInt("transB", transposed ? 1 : 0));
    if (sum.inputs[0] == kNoValue) return std::nullopt;
    return Follow(product, sum);
  }

  // One that was fused in 16 bits, and then widened.
  void VisitLinear(Node& linear) const {
    const ValueId weight = BeforeCast(linear.input(kLinearWeight));
    if (weight == linear.input(kLinearWeight) || !IsMatrix(graph_.values[weight].shape)) return;
    linear.op = "NarrowLinear";
    linear.inputs[kLinearWeight] = weight;
  }

  static bool IsMatrix(const gs_shape& shape) { return shape.rank == 2 && ElementCount(shape) > 0; }

  // True for integers of up to 8 bits with one scale, or with scales of their own for the columns.
  bool ScalesFollowColumns(const Node& dequantiser, bool transposed) const {
    const Quantisation form = DefinitionOf<ops::Dequantize>(dequantiser).form;
    const Value& codes = graph_.values[dequantiser.input(0)];
    const gs_tensor weight = form.stored.Of(MakeTensor(codes.type, codes.shape, nullptr));
    if (!IsMatrix(weight.shape) || !Contains(ops::kByteTypes, codes.type) ||
        form.block % (BitsOf(weight.type) == 2 ? 16 : 8) != 0) {
      return false;
    }
    const gs_shape& scales = graph_.values[dequantiser.input(1)].shape;
    if (scales.rank <= 1 && ElementCount(scales) == 1) return true;
    const bool is_along_depth = ResolveAxis(form.axis, 2) == (transposed ? 1 : 0);
    return is_along_depth == (form.block > 0);
  }

  Graph& graph_;
  const Placer& placer_;
  std::vector<size_t> producers_;
  Graph written_;               // With an accelerator: the graph before any change,
  std::optional<Graph> typed_;  // and, once a claim needs them, the same with its types.
};

}  // namespace

void KeepWeightsNarrow(Graph& graph, const Placer& placer) {
  graph.RemoveDeadNodes();
  WeightNarrower(graph, placer).Run();
  graph.RemoveDeadNodes();
}

}  // namespace gs::lowering
