#include "onnx/importer.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "gearshift/ops/define.hpp"
#include "graph/control_layout.hpp"
#include "graph/forms.hpp"
#include "graph/sort_nodes.hpp"
#include "graph/states.hpp"
#include "onnx/inline_functions.hpp"
#include "onnx/model_file.hpp"
#include "onnx/packed_constants.hpp"
#include "onnx/tensor_reader.hpp"
#include "passes/expand_scan.hpp"

namespace gs::lowering {
namespace {

constexpr int kTypeAttribute = 13;

template <typename T, typename Repeated>
std::vector<T> ToVector(const Repeated& field) {
  return {field.begin(), field.end()};
}

template <typename T>
Value LiteralValue(const std::vector<T>& elements, bool scalar) {
  return {.type = kTypeOf<T>,
          .shape = scalar ? gs_shape{} : MakeShape({std::ssize(elements)}),
          .constant = Constant::CopyOf(std::as_bytes(std::span(elements)))};
}

// What the graphs of one file have in common.
struct FileContext {
  TensorReader tensors;
  std::unordered_map<std::string, int64_t> opsets;
  bool has_defaults;  // Before IR 4, a file had to list its weights among the inputs.
  std::unordered_set<std::string> node_names;
};

void RequireKnownOpset(int64_t opset) {
  RequireSupport(opset <= kLastOpset, "opset ", opset, " is newer than the last one supported, ",
                 kLastOpset);
}

std::unordered_map<std::string, int64_t> ReadOpsets(const onnx::Model& model) {
  std::unordered_map<std::string, int64_t> opsets;
  for (const onnx::OperatorSet& opset : model.opset_import()) {
    opsets[DomainOf(opset.domain())] = opset.version();
  }
  Require(!opsets.empty(), "it imports no operator set: it is cut short, or not an ONNX model");
  if (const auto standard = opsets.find(""); standard != opsets.end()) {
    RequireKnownOpset(standard->second);
  }
  return opsets;
}

// Imports the model's graph, or a body within the graph of `outer`.
class Importer {
 public:
  Importer(const FileGraph& file, FileContext& context, Refusals& refusals, Importer* outer)
      : file_(file), context_(context), refusals_(refusals), outer_(outer) {}

  ImportedModel Import() {
    result_.name = file_.message.name();
    RequireSupport(file_.message.sparse_initializer().empty(), "sparse weights are not supported");
    for (const FileTensor& tensor : file_.initializers) ReadInitializer(tensor);
    for (const onnx::ValueInfo& info : file_.message.input()) ReadInput(info);
    // Outputs first, since not every file lists producers before consumers.
    for (const FileNode& node : file_.nodes) DeclareNode(node);
    for (size_t i = 0; i < file_.nodes.size(); ++i) {
      WithContext([&] { ConnectNode(file_.nodes[i], graph().nodes[i]); }, graph().nodes[i]);
    }
    for (const onnx::ValueInfo& info : file_.message.output()) ReadOutput(info);
    Require(!graph().outputs.empty(), "the graph has no output");

    std::erase_if(graph().nodes, [](const Node& node) { return node.Is("Constant"); });
    SortNodes(graph());
    ResolvePackedConstants(graph());
    return std::move(result_);
  }

 private:
  Graph& graph() { return result_.graph; }

  ValueId Define(const std::string& name) {
    const ValueId id = graph().Add({.name = name});
    Require(ids_.emplace(name, id).second, "tensor '", name, "' is defined twice");
    return id;
  }

  ValueId Find(const std::string& name) {
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    Require(outer_ != nullptr, "nothing defines tensor '", name, "'");
    captures_.push_back(outer_->Find(name));
    return graph().inputs.emplace_back(Define(name));
  }

  // Gives the value its type and shape from read(), or notes why it can have none.
  template <typename Read>
  void Fill(ValueId id, const char* role, const Read& read) {
    const std::string name = graph().values[id].name;
    try {
      graph().values[id] = read();
      graph().values[id].name = name;
    } catch (const Error& error) {
      if (error.code() != GS_UNSUPPORTED) Fail(error.code(), role, " '", name, "': ", error.what());
      refusals_.Add(StrCat(role, ": ", error.what()), name);
    }
  }

  void ReadInitializer(const FileTensor& tensor) {
    Fill(Define(tensor.message.name()), "weight", [&] { return context_.tensors.Read(tensor); });
  }

  void ReadInput(const onnx::ValueInfo& info) {
    // The initializers were defined first.
    if (ids_.contains(info.name()) && Find(info.name()) < file_.initializers.size()) {
      if (outer_ == nullptr && context_.has_defaults) ReadDefault(info);
      return;
    }
    graph().inputs.push_back(Define(info.name()));
    Fill(graph().inputs.back(), "input", [&] {
      const DeclaredPort port = ReadPort(info.name(), info.type());
      // A body's inputs get their forms from its node.
      if (outer_ != nullptr) return Value{.shape = KnownShape(port.form).value_or(gs_shape{})};
      const gs_type type = ElementTypeOf(port.form);
      RequireSupport(type != 0, "only tensors, and sequences and optionals of them, are supported");
      RequireSupport(ElementBytes(type) > 0, "elements of ", TypeName(type), " are not supported");
      return result_.inputs.emplace_back(port).form;
    });
  }

  // Weights of fewer than 8 bits are rewritten as they are read, and so cannot be replaced.
  void ReadDefault(const onnx::ValueInfo& info) {
    const ValueId id = Find(info.name());
    const gs_type type = graph().values[id].type;
    if (BitsOf(type) < 8) return;
    DeclaredPort port = ReadPort(info.name(), info.type());
    port.form = FormOf(type, KnownShape(port.form));
    result_.defaults.push_back({std::move(port), id});
  }

  void ReadOutput(const onnx::ValueInfo& info) {
    WithContext(
        [&] {
          graph().outputs.push_back(Find(info.name()));
          result_.outputs.push_back(ReadPort(info.name(), info.type()));
        },
        "output '", info.name(), "'");
  }

  void DeclareNode(const FileNode& source) {
    const onnx::Node& message = source.message;
    Node node{
        .name = UniqueName(message), .domain = DomainOf(message.domain()), .op = message.op_type()};
    WithContext(
        [&] {
          const auto opset = context_.opsets.find(node.domain);
          Require(source.opset || opset != context_.opsets.end(),
                  "the model does not import its domain");
          node.opset = source.opset ? *source.opset : opset->second;
          if (node.domain.empty()) RequireKnownOpset(node.opset);
          for (const std::string& name : message.output()) {
            node.outputs.push_back(name.empty() ? kNoValue : Define(name));
          }
        },
        node);
    graph().nodes.push_back(std::move(node));
  }

  std::string UniqueName(const onnx::Node& message) {
    const std::string suffix = StrCat('#', graph().nodes.size());
    std::string name = message.name().empty() ? message.op_type() + suffix : message.name();
    while (!context_.node_names.insert(name).second) name += suffix;
    return name;
  }

  // For the operators that the import deals with, which no definition ever sees.
  static void RequireKnownAttributes(const FileNode& source,
                                     std::initializer_list<std::string_view> known) {
    for (const FileAttribute& attribute : source.attributes) {
      ops::RequireKnownAttribute(attribute.message.name(), known);
    }
  }

  void ConnectNode(const FileNode& source, Node& node) {
    if (node.Is("Constant")) {
      RequireKnownAttributes(source,
                             {"value", "value_float", "value_floats", "value_int", "value_ints",
                              "value_string", "value_strings", "sparse_value"});
      Require(
          source.attributes.size() == 1 && node.outputs.size() == 1 && node.outputs[0] != kNoValue,
          "it must have one attribute and one output");
      Fill(node.outputs[0], "constant", [&] { return ReadConstant(source.attributes[0]); });
      return;
    }
    for (const std::string& name : source.message.input()) {
      node.inputs.push_back(name.empty() ? kNoValue : Find(name));
    }
    for (const FileAttribute& attribute : source.attributes) {
      WithContext([&] { ReadAttribute(attribute, node.attributes); }, "attribute ",
                  attribute.message.name());
    }
    if (node.Is("If") || node.Is("Loop") || node.Is("Scan") || node.Is("SequenceMap")) {
      ReadControlFlow(source, node);
    }
  }

  void ReadControlFlow(const FileNode& source, Node& node) {
    for (ValueId& id : node.outputs) {
      if (id == kNoValue) id = graph().Add({});
    }
    if (node.Is("If")) {
      RequireKnownAttributes(source, {"then_branch", "else_branch"});
      Require(node.inputs.size() == 1 && node.inputs[0] != kNoValue, "it must have one input");
      ReadBody(source, "then_branch", 0, node.outputs.size(), node);
      ReadBody(source, "else_branch", 0, node.outputs.size(), node);
      return;
    }
    if (node.Is("SequenceMap")) {
      RequireKnownAttributes(source, {"body"});
      Require(!node.inputs.empty() && std::ranges::count(node.inputs, kNoValue) == 0,
              "an input is missing");
      ReadBody(source, "body", node.inputs.size(), node.outputs.size(), node);
      return;
    }
    if (node.Is("Scan")) {
      RequireKnownAttributes(
          source, {"body", "num_scan_inputs", "directions", "scan_input_axes",
                   "scan_input_directions", "scan_output_axes", "scan_output_directions"});
      RequireSupport(node.opset >= kBatchedScanOpset, "it needs opset ", kBatchedScanOpset);
      if (node.opset == kBatchedScanOpset && !node.inputs.empty()) {
        RequireSupport(node.inputs[0] == kNoValue, "sequence_lens is not supported");
        node.inputs.erase(node.inputs.begin());
      }
      Require(std::ranges::count(node.inputs, kNoValue) == 0, "an input is missing");
      ReadBody(source, "body", node.inputs.size(), node.outputs.size(), node);
      return;
    }
    RequireKnownAttributes(source, {"body"});
    node.inputs.resize(std::max(node.inputs.size(), kFirstCarried), kNoValue);
    const std::span carried = std::span(node.inputs).subspan(kFirstCarried);
    Require(std::ranges::count(carried, kNoValue) == 0 && carried.size() <= node.outputs.size(),
            "each carried value needs an input and an output");
    ReadBody(source, "body", node.inputs.size(), kFirstLoopResult + node.outputs.size(), node);
  }

  void ReadBody(const FileNode& source, const char* name, size_t inputs, size_t outputs,
                Node& node) {
    const auto attribute = std::ranges::find_if(source.attributes, [&](const FileAttribute& each) {
      return each.message.name() == name && !each.graph.empty();
    });
    Require(attribute != source.attributes.end(), "it has no ", name);
    Refusals refusals;
    Importer inner(attribute->graph[0], context_, refusals, this);
    Graph body = WithContext([&] { return inner.Import().graph; }, name);
    refusals.ThrowIfAny();
    const size_t declared = body.inputs.size() - inner.captures_.size();
    Require(declared == inputs && body.outputs.size() == outputs, name, " has ", declared,
            " inputs and ", body.outputs.size(), " outputs, but must have ", inputs, " and ",
            outputs);
    node.bodies.push_back({name, std::move(body), node.inputs.size()});
    node.inputs.insert(node.inputs.end(), inner.captures_.begin(), inner.captures_.end());
  }

  Value ReadConstant(const FileAttribute& attribute) {
    const onnx::Attribute& message = attribute.message;
    switch (message.type()) {
      case GS_ATTRIBUTE_TENSOR: return context_.tensors.Read(attribute.tensor);
      case GS_ATTRIBUTE_FLOAT: return LiteralValue<float>({message.f()}, true);
      case GS_ATTRIBUTE_INT: return LiteralValue<int64_t>({message.i()}, true);
      case GS_ATTRIBUTE_FLOATS: return LiteralValue(ToVector<float>(message.floats()), false);
      case GS_ATTRIBUTE_INTS: return LiteralValue(ToVector<int64_t>(message.ints()), false);
      default: Fail(GS_UNSUPPORTED, message.name(), " is not supported");
    }
  }

  void ReadAttribute(const FileAttribute& attribute, Attributes& out) {
    const onnx::Attribute& message = attribute.message;
    const std::string& name = message.name();
    switch (message.type()) {
      case GS_ATTRIBUTE_FLOAT: out.SetFloat(name, message.f()); break;
      case GS_ATTRIBUTE_INT: out.SetInt(name, message.i()); break;
      case GS_ATTRIBUTE_STRING: out.SetString(name, message.s()); break;
      case GS_ATTRIBUTE_FLOATS: out.SetFloats(name, ToVector<float>(message.floats())); break;
      case GS_ATTRIBUTE_INTS: out.SetInts(name, ToVector<int64_t>(message.ints())); break;
      case GS_ATTRIBUTE_STRINGS:
        out.SetStrings(name, ToVector<std::string>(message.strings()));
        break;
      case GS_ATTRIBUTE_TENSOR: {
        const Value value = Unpacked(context_.tensors.Read(attribute.tensor));
        out.SetTensor(name, MakeTensor(value.type, value.shape, nullptr), value.constant);
        break;
      }
      case kTypeAttribute: {  // Of Optional, whose definition says how it is given.
        const Value form = ReadPort("", message.tp()).form;
        out.SetInts(name, {form.IsSequence() ? 1 : 0, ElementTypeOf(form)});
        break;
      }
      default: out.SetOpaque(name, message.type());
    }
  }

  const FileGraph& file_;
  FileContext& context_;
  Refusals& refusals_;
  Importer* outer_;
  std::unordered_map<std::string, ValueId> ids_;
  std::vector<ValueId> captures_;  // The outer graph's values that this one reads.
  ImportedModel result_;
};

void ReadDescription(const ModelFile& file, ImportedModel& model) {
  model.description = {{"producer_name", file.model.producer_name()},
                       {"domain", file.model.domain()},
                       {"doc_string", file.model.doc_string()},
                       {"graph_doc_string", file.graph.message.doc_string()}};
  if (file.model.has_model_version()) {
    model.description.emplace_back("model_version", StrCat(file.model.model_version()));
  }
  for (const auto& entry : file.model.metadata_props()) {
    model.metadata.emplace_back(entry.key(), entry.value());
  }
}

}  // namespace

ImportedModel ImportModel(const gs_model_source& source, const Skeleton* skeleton,
                          const CallerMemory& callers, FileAccess access, Refusals& refusals) {
  const Bytes content = skeleton != nullptr ? Bytes(skeleton->onnx)
                                            : Bytes(static_cast<const std::byte*>(source.content),
                                                    source.content_bytes);
  const auto own = content.data() != nullptr ? std::make_shared<SourceFile>(content)
                                             : std::make_shared<SourceFile>(source.path, access);
  ModelFile file = ParseModelFile(*own, NameOf(source));
  InlineFunctions(file);
  FileContext context{TensorReader(source.path, skeleton, own, callers, access),
                      ReadOpsets(file.model), file.model.ir_version() >= 4};
  ImportedModel model = Importer(file.graph, context, refusals, nullptr).Import();
  ReadDescription(file, model);
  DeclareStates(model.graph, refusals);
  NumberNodes(model.graph);
  model.unused_files = context.tensors.UnusedSuppliedFiles();
  model.files = {own};
  for (const auto& [location, data] : context.tensors.external_files()) model.files.push_back(data);
  if (skeleton != nullptr) {
    model.provenance = skeleton->provenance;
    for (const LentFile& lent : model.provenance->files) model.files.push_back(lent.file);
  }
  return model;
}

}  // namespace gs::lowering
