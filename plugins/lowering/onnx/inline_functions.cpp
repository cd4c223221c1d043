#include "onnx/inline_functions.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "gearshift/cpp/tensor.hpp"
#include "graph/control_layout.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kMaxCallDepth = 32;

// A few short functions that each call the next twice can stand for any number of nodes.
constexpr size_t kMaxInlinedMiB = 128;

// Turns a copy of a function's nodes into those of one call.
class Call {
 public:
  Call(const FileFunction& function, const FileNode& call, size_t number)
      : function_(function),
        call_(call),
        prefix_(StrCat(function.message.name(), '#', number, '/')) {
    const onnx::Function& formal = function.message;
    const onnx::Node& actual = call.message;
    Require(
        actual.input_size() <= formal.input_size() && actual.output_size() <= formal.output_size(),
        "a call of function '", formal.name(), "' has too many inputs or outputs");
    for (int i = 0; i < formal.input_size(); ++i) {
      names_[formal.input(i)] = i < actual.input_size() ? actual.input(i) : "";
    }
  }

  std::vector<FileNode> Nodes() {
    std::vector<FileNode> nodes = function_.nodes;
    std::vector<std::pair<std::string, std::string>> copies;
    for (int i = 0; i < call_.message.output_size(); ++i) {
      if (call_.message.output(i).empty()) continue;
      // An output may be one of the inputs, or an earlier output again.
      const auto [name, is_new] =
          names_.emplace(function_.message.output(i), call_.message.output(i));
      if (!is_new) copies.emplace_back(name->second, call_.message.output(i));
    }
    for (FileNode& node : nodes) Adapt(node);
    for (const auto& [from, to] : copies) {
      onnx::Node& identity = nodes.emplace_back().message;
      identity.set_op_type("Identity");
      identity.add_input(from);
      identity.add_output(to);
    }
    return nodes;
  }

 private:
  void Rename(std::string& name) const {
    const auto found = names_.find(name);
    if (!name.empty()) name = found != names_.end() ? found->second : prefix_ + name;
  }

  void Adapt(FileNode& node) const {
    onnx::Node& message = node.message;
    for (std::string& name : *message.mutable_input()) Rename(name);
    for (std::string& name : *message.mutable_output()) Rename(name);
    message.set_name(prefix_ + (message.name().empty() ? message.op_type() : message.name()));
    for (const onnx::OperatorSet& opset : function_.message.opset_import()) {
      if (DomainOf(opset.domain()) == DomainOf(message.domain())) node.opset = opset.version();
    }
    for (FileAttribute& attribute : std::exchange(node.attributes, {})) {
      if (attribute.message.ref_attr_name().empty()) {
        for (FileGraph& body : attribute.graph) Adapt(body);
        node.attributes.push_back(std::move(attribute));
      } else if (const FileAttribute* given = FindAttribute(attribute.message.ref_attr_name())) {
        node.attributes.emplace_back(*given).message.set_name(attribute.message.name());
      }
    }
  }

  void Adapt(FileGraph& body) const {
    for (onnx::ValueInfo& input : *body.message.mutable_input()) Rename(*input.mutable_name());
    for (onnx::ValueInfo& output : *body.message.mutable_output()) Rename(*output.mutable_name());
    for (FileTensor& weight : body.initializers) Rename(*weight.message.mutable_name());
    for (FileNode& node : body.nodes) Adapt(node);
  }

  const FileAttribute* FindAttribute(const std::string& name) const {
    for (const auto* attributes : {&call_.attributes, &function_.defaults}) {
      for (const FileAttribute& attribute : *attributes) {
        if (attribute.message.name() == name) return &attribute;
      }
    }
    return nullptr;
  }

  const FileFunction& function_;
  const FileNode& call_;
  std::string prefix_;
  std::unordered_map<std::string, std::string> names_;
};

size_t BytesOf(const FileNode& node) {
  size_t bytes = sizeof(node) + node.message.ByteSizeLong();
  for (const FileAttribute& attribute : node.attributes) {
    bytes += sizeof(attribute) + attribute.message.ByteSizeLong() +
             attribute.tensor.message.ByteSizeLong();
    for (const FileGraph& body : attribute.graph) {
      bytes += body.message.ByteSizeLong();
      for (const FileTensor& weight : body.initializers) bytes += weight.message.ByteSizeLong();
      for (const FileNode& inner : body.nodes) bytes += BytesOf(inner);
    }
  }
  return bytes;
}

class Inliner {
 public:
  explicit Inliner(const std::vector<FileFunction>& functions) {
    for (const FileFunction& function : functions) {
      const onnx::Function& message = function.message;
      const Key key{DomainOf(message.domain()), message.name(), message.overload()};
      Require(functions_.emplace(key, &function).second, "function '", message.name(),
              "' is defined twice");
    }
  }

  struct Depth {
    size_t calls = 0;
    size_t bodies = 0;
  };

  void Expand(FileGraph& graph, Depth depth) {
    RequireSupport(depth.bodies <= kMaxBodyDepth, "graphs are nested more than ", kMaxBodyDepth,
                   " deep");
    for (FileNode& node : std::exchange(graph.nodes, {})) Append(node, depth, graph.nodes);
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  void Append(FileNode& node, Depth depth, std::vector<FileNode>& out) {
    const onnx::Node& message = node.message;
    const auto found =
        functions_.find({DomainOf(message.domain()), message.op_type(), message.overload()});
    if (found == functions_.end()) {
      for (FileAttribute& attribute : node.attributes) {
        for (FileGraph& body : attribute.graph) Expand(body, {depth.calls, depth.bodies + 1});
      }
      out.push_back(std::move(node));
      return;
    }
    RequireSupport(depth.calls < kMaxCallDepth, "calls of function '", message.op_type(),
                   "' are nested more than ", kMaxCallDepth, " deep");
    for (FileNode& inner : Call(*found->second, node, calls_++).Nodes()) {
      bytes_ += BytesOf(inner);
      RequireSupport(bytes_ <= kMaxInlinedMiB << 20, "its functions expand to more than ",
                     kMaxInlinedMiB, " MiB of nodes");
      Append(inner, {depth.calls + 1, depth.bodies}, out);
    }
  }

  std::map<Key, const FileFunction*> functions_;
  size_t calls_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

void InlineFunctions(ModelFile& file) {
  if (!file.functions.empty()) Inliner(file.functions).Expand(file.graph, {});
}

}  // namespace gs::lowering
