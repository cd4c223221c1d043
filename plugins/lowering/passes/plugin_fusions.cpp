#include "passes/plugin_fusions.hpp"

#include <deque>
#include <exception>
#include <limits>
#include <type_traits>
#include <unordered_set>

#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

static_assert(std::is_same_v<gs_value, ValueId> && GS_NO_VALUE == kNoValue);

template <typename T>
std::vector<T> CopyOfArray(const void* elements, size_t count) {
  Require(elements != nullptr || count == 0, "an array of ", count, " elements is NULL");
  return {static_cast<const T*>(elements), static_cast<const T*>(elements) + count};
}

Value ConstantFrom(const gs_tensor* tensor, std::string name) {
  Require(tensor != nullptr && tensor->shape.rank <= GS_MAX_RANK && ElementBytes(tensor->type) > 0,
          "a constant needs a known type, and at most ", GS_MAX_RANK, " axes");
  const auto bytes = CopyOfArray<std::byte>(Data<const void>(*tensor), ByteSize(*tensor));
  return {std::move(name), tensor->type, tensor->shape, Constant::CopyOf(bytes)};
}

void CopyAttribute(const gs_attribute& from, Attributes& to) {
  Require(from.name != nullptr, "an attribute has no name");
  const auto first = [&]<typename T>(T /*tag*/) { return CopyOfArray<T>(from.values, 1)[0]; };
  switch (from.kind) {
    case GS_ATTRIBUTE_FLOAT: to.SetFloat(from.name, first(float{})); break;
    case GS_ATTRIBUTE_INT: to.SetInt(from.name, first(int64_t{})); break;
    case GS_ATTRIBUTE_FLOATS:
      to.SetFloats(from.name, CopyOfArray<float>(from.values, from.count));
      break;
    case GS_ATTRIBUTE_INTS:
      to.SetInts(from.name, CopyOfArray<int64_t>(from.values, from.count));
      break;
    case GS_ATTRIBUTE_STRING: {
      const auto text = CopyOfArray<char>(from.values, from.count);
      to.SetString(from.name, std::string(text.begin(), text.end()));
      break;
    }
    case GS_ATTRIBUTE_STRINGS: {
      const auto texts = CopyOfArray<const char*>(from.values, from.count);
      Require(std::ranges::count(texts, nullptr) == 0, "attribute ", from.name, " holds NULL");
      to.SetStrings(from.name, std::vector<std::string>(texts.begin(), texts.end()));
      break;
    }
    case GS_ATTRIBUTE_TENSOR: {
      const gs_tensor tensor = first(gs_tensor{});
      to.SetTensor(from.name, tensor, ConstantFrom(&tensor, from.name).constant);
      break;
    }
    default: Fail(GS_INVALID_ARGUMENT, "attribute ", from.name, " is of no known kind");
  }
}

// What one call of a plugin's `rewrite` sees of the graph.
class PluginRewrite : private gs_rewriter {
 public:
  PluginRewrite(Rewriter& graph, const Node& root)
      : gs_rewriter{.struct_size = sizeof(gs_rewriter),
                    .producer = Entry<&PluginRewrite::Producer>,
                    .readers = Entry<&PluginRewrite::Readers>,
                    .tensor = Entry<&PluginRewrite::Tensor>,
                    .elements = Entry<&PluginRewrite::Elements>,
                    .scalar = Entry<&PluginRewrite::Scalar>,
                    .add_constant = Entry<&PluginRewrite::AddConstant>,
                    .emit = Entry<&PluginRewrite::Emit>,
                    .replace = Entry<&PluginRewrite::Replace>},
        graph_(graph),
        root_(root) {}

  std::optional<Node> Run(const InstalledFusion& fusion) {
    const OwnedStatus status(fusion.table.rewrite(fusion.self, this, Show(root_)));
    if (misuse_) std::rethrow_exception(misuse_);
    if (status) Fail(status->code, status->message);
    return std::move(replacement_);
  }

 private:
  // No exception may pass through the plugin, so the first waits until that has returned.
  template <auto kMember, typename Result, typename... Arguments>
  static Result Entry(gs_rewriter* table, Arguments... arguments) {
    auto& self = *static_cast<PluginRewrite*>(table);
    try {
      return (self.*kMember)(arguments...);
    } catch (...) {
      if (!self.misuse_) self.misuse_ = std::current_exception();
      return Result();
    }
  }

  const gs_graph_node* Show(const Node& node) {
    shown_values_.insert(node.inputs.begin(), node.inputs.end());
    shown_values_.insert(node.outputs.begin(), node.outputs.end());
    return &shown_nodes_.emplace_back(
        gs_graph_node{.struct_size = sizeof(gs_graph_node),
                      .domain = node.domain.c_str(),
                      .op = node.op.c_str(),
                      .opset = node.opset,
                      .inputs = node.inputs.data(),
                      .input_count = node.inputs.size(),
                      .outputs = node.outputs.data(),
                      .output_count = node.outputs.size(),
                      .attributes = node.attributes.items().data(),
                      .attribute_count = node.attributes.items().size()});
  }

  ValueId Shown(ValueId id) {
    shown_values_.insert(id);
    return id;
  }

  // A plugin reaches values only backwards from root, so it can make no cycle through another.
  ValueId Checked(gs_value id) const {
    Require(id == kNoValue || shown_values_.contains(id), "it names the value ", id,
            ", which it was not given");
    return id;
  }

  Node NodeFrom(const gs_graph_node* given) const {
    const gs_graph_node from = ReadStruct(given);
    Node node{.domain = from.domain,
              .op = from.op,
              .opset = from.opset,
              .inputs = CopyOfArray<ValueId>(from.inputs, from.input_count)};
    for (const ValueId id : node.inputs) {
      Require(Checked(id) != root_.outputs[0], "its ", node.op,
              " reads the output that it replaces");
    }
    for (const auto& attribute : CopyOfArray<gs_attribute>(from.attributes, from.attribute_count)) {
      CopyAttribute(attribute, node.attributes);
    }
    return node;
  }

  const gs_graph_node* Producer(gs_value id, const char* domain, const char* op) {
    Require(domain != nullptr && op != nullptr, "producer needs a domain and an operator");
    const Node* node = graph_.Producer(Checked(id), op, domain);
    return node != nullptr ? Show(*node) : nullptr;
  }

  size_t Readers(gs_value id) const { return Checked(id) == kNoValue ? 0 : graph_.readers(id); }

  gs_tensor Tensor(gs_value id) const {
    if (Checked(id) == kNoValue) return {};
    const Value& value = graph_.value(id);
    return {value.type, value.constant ? uint32_t{GS_TENSOR_CONSTANT} : 0, value.shape, {}};
  }

  const void* Elements(gs_value id) const {
    if (Checked(id) == kNoValue || !graph_.value(id).constant) return nullptr;
    return graph_.value(id).constant->bytes().data();
  }

  float Scalar(gs_value id) const {
    return graph_.Scalar(Checked(id)).value_or(std::numeric_limits<float>::quiet_NaN());
  }

  gs_value AddConstant(const gs_tensor* on_host) {
    return Shown(graph_.AddConstant(ConstantFrom(on_host, root_.name + "/constant")));
  }

  gs_value Emit(const gs_graph_node* node) { return Shown(graph_.Emit(NodeFrom(node))); }

  void Replace(const gs_graph_node* node) { replacement_ = NodeFrom(node); }

  Rewriter& graph_;
  const Node& root_;
  std::deque<gs_graph_node> shown_nodes_;
  std::unordered_set<ValueId> shown_values_;
  std::optional<Node> replacement_;
  std::exception_ptr misuse_;
};

}  // namespace

void ApplyPluginFusions(Graph& graph, const Placer& placer, bool late) {
  for (const InstalledFusion& fusion : placer.target().fusions()) {
    if (((fusion.table.flags & GS_FUSION_LATE) != 0) != late) continue;
    const auto rule = [&](Rewriter& rewriter, const Node& root) {
      return WithContext([&] { return PluginRewrite(rewriter, root).Run(fusion); }, root);
    };
    WithContext([&] { Rewriter::Apply(graph, placer, rule, {}); }, fusion.name);
  }
}

}  // namespace gs::lowering
