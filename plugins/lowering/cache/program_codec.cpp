#include "cache/program_codec.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "cache/soundness.hpp"
#include "compile_cache.pb.h"
#include "graph/control_layout.hpp"

namespace gs::lowering {
namespace {

std::string TextOf(const void* data, size_t bytes) {
  return bytes > 0 ? std::string(static_cast<const char*>(data), bytes) : "";
}

std::string Serialize(const google::protobuf::MessageLite& message) {
  Require(message.ByteSizeLong() <= INT_MAX, "its plan is above 2 GiB");
  return message.SerializeAsString();
}

void Parse(Bytes bytes, google::protobuf::MessageLite& message) {
  constexpr int kMessagesPerBody = 4;  // Three, and room for the bodies that the passes add.
  Require(bytes.size() <= INT_MAX, "its plan is above 2 GiB");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMessagesPerBody * kMaxBodyDepth);
  Require(message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage(),
          "its plan cannot be read");
}

// Only the passes read the shapes of items.
void EncodeType(const Value& form, stored::TensorType& out) {
  out.set_type(form.type);
  out.mutable_sizes()->Add(begin(form.shape), end(form.shape));
  out.set_any_rank(form.any_rank);
  if (!form.contents) return;
  out.set_is_sequence(form.contents->is_sequence);
  out.set_is_optional(form.contents->is_optional);
  out.set_is_vacant(form.contents->is_vacant);
  out.set_item_type(form.contents->type);
}

Value DecodeType(const stored::TensorType& message) {
  Value value{.type = message.type(), .any_rank = message.any_rank()};
  for (const int64_t size : message.sizes()) Append(value.shape, size);
  if (message.is_sequence() || message.is_optional()) {
    value.contents = {.is_sequence = message.is_sequence(),
                      .is_optional = message.is_optional(),
                      .is_vacant = message.is_vacant(),
                      .type = message.item_type()};
  }
  Require(!value.any_rank || !IsStatic(value.shape), "a value of any rank has a shape");
  return value;
}

template <typename T>
std::span<const T> ElementsOf(const gs_attribute& attribute) {
  return {static_cast<const T*>(attribute.values), attribute.count};
}

void EncodeAttribute(const gs_attribute& attribute, stored::Attribute& out) {
  out.set_name(attribute.name);
  out.set_kind(attribute.kind);
  switch (attribute.kind) {
    case GS_ATTRIBUTE_FLOAT:
    case GS_ATTRIBUTE_FLOATS:
      for (const float each : ElementsOf<float>(attribute)) out.add_floats(each);
      break;
    case GS_ATTRIBUTE_INT:
    case GS_ATTRIBUTE_INTS:
      for (const int64_t each : ElementsOf<int64_t>(attribute)) out.add_ints(each);
      break;
    case GS_ATTRIBUTE_STRING: out.add_strings(TextOf(attribute.values, attribute.count)); break;
    case GS_ATTRIBUTE_STRINGS:
      for (const char* each : ElementsOf<const char*>(attribute)) out.add_strings(each);
      break;
    case GS_ATTRIBUTE_TENSOR: {
      const gs_tensor& tensor = ElementsOf<gs_tensor>(attribute)[0];
      EncodeType({.type = tensor.type, .shape = tensor.shape}, *out.mutable_tensor());
      out.add_strings(TextOf(Data<void>(tensor), ByteSize(tensor)));
      break;
    }
    default:
      RequireSupport(attribute.values == nullptr, "attribute ", attribute.name,
                     " is of a kind that cannot be stored");
  }
}

void DecodeAttribute(const stored::Attribute& message, Attributes& out) {
  const std::string& name = message.name();
  std::vector<float> floats(message.floats().begin(), message.floats().end());
  std::vector<int64_t> ints(message.ints().begin(), message.ints().end());
  std::vector<std::string> strings(message.strings().begin(), message.strings().end());
  switch (message.kind()) {
    case GS_ATTRIBUTE_FLOAT: out.SetFloat(name, floats.at(0)); break;
    case GS_ATTRIBUTE_FLOATS: out.SetFloats(name, std::move(floats)); break;
    case GS_ATTRIBUTE_INT: out.SetInt(name, ints.at(0)); break;
    case GS_ATTRIBUTE_INTS: out.SetInts(name, std::move(ints)); break;
    case GS_ATTRIBUTE_STRING: out.SetString(name, strings.at(0)); break;
    case GS_ATTRIBUTE_STRINGS: out.SetStrings(name, std::move(strings)); break;
    case GS_ATTRIBUTE_TENSOR: {
      const Value value = DecodeType(message.tensor());
      Require(
          ElementBytes(value.type) > 0 && ByteSize(value.type, value.shape) == strings.at(0).size(),
          "attribute ", name, " has a wrong type or size");
      out.SetTensor(name, MakeTensor(value.type, value.shape, nullptr),
                    Constant::CopyOf(std::as_bytes(std::span(strings.at(0)))));
      break;
    }
    default: out.SetOpaque(name, message.kind());
  }
}

// Each struct is taken apart whole, so that a new member does not compile until it is dealt with.
class ProgramEncoder {
 public:
  ProgramEncoder(std::span<const ConstantPtr> sources, const Target& target,
                 std::vector<Bytes>& parts, stored::Program& out)
      : target_(target), parts_(parts), program_(out) {
    for (size_t i = 0; i < sources.size(); ++i) sources_.emplace(sources[i].get(), i);
  }

  // The body of a ByRank is not compiled.
  void EncodeGraph(const Graph& graph, const CompiledGraph* compiled, stored::Graph& out) {
    const auto& [values, nodes, inputs, outputs] = graph;
    // Most values have died in optimisation. The rest are numbered as they are met.
    std::vector<int64_t> numbers(values.size(), -1);
    const auto refer = [&](const std::vector<ValueId>& ids, auto* field) {
      for (const ValueId id : ids) {
        if (id != kNoValue && numbers[id] < 0) {
          numbers[id] = out.values_size();
          EncodeValue(graph.values[id], *out.add_values());
        }
        field->Add(id != kNoValue ? numbers[id] : -1);
      }
    };
    if (compiled != nullptr) out.set_name(compiled->name());
    refer(inputs, out.mutable_inputs());
    for (size_t i = 0; i < nodes.size(); ++i) {
      stored::Node& message = *out.add_nodes();
      EncodeNode(nodes[i], compiled != nullptr ? &compiled->nodes()[i] : nullptr, message);
      refer(nodes[i].inputs, message.mutable_inputs());
      refer(nodes[i].outputs, message.mutable_outputs());
    }
    refer(outputs, out.mutable_outputs());
  }

 private:
  void EncodeValue(const Value& value, stored::Value& out) {
    // Only the passes read symbolic elements.
    const auto& [name, type, shape, constant, symbolic, on_accelerator, is_state, any_rank,
                 contents] = value;
    out.set_name(name);
    EncodeType(value, *out.mutable_type());
    if (constant) out.set_constant(NumberOf(*constant) + 1);
    out.set_on_accelerator(on_accelerator);
    out.set_is_state(is_state);
  }

  size_t NumberOf(const Constant& constant) {
    const auto [known, is_new] = constants_.emplace(&constant, constants_.size());
    if (!is_new) return known->second;
    stored::Constant& message = *program_.add_constants();
    if (const auto source = sources_.find(&constant); source != sources_.end()) {
      message.set_source(source->second);
    } else {
      message.set_part(parts_.size());
      parts_.push_back(constant.bytes());
    }
    message.set_digest_high(constant.digest().high);
    message.set_digest_low(constant.digest().low);
    return known->second;
  }

  void EncodeNode(const Node& node, const CompiledNode* compiled, stored::Node& out) {
    const auto& [name, domain, op, opset, inputs, outputs, attributes, index, bodies, on_host,
                 stream, transfer] = node;
    out.set_name(name);
    out.set_domain(domain);
    out.set_op(op);
    out.set_opset(opset);
    for (const gs_attribute& each : attributes.items()) {
      EncodeAttribute(each, *out.add_attributes());
    }
    out.set_index(index);
    for (size_t i = 0; i < bodies.size(); ++i) {
      const auto& [body_name, unscheduled, first_capture, is_optimized] = bodies[i];
      stored::Body& body = *out.add_bodies();
      body.set_name(body_name);
      const CompiledGraph* scheduled =
          compiled == nullptr || node.IsByRank() ? nullptr : compiled->bodies[i].get();
      EncodeGraph(scheduled != nullptr ? scheduled->graph() : unscheduled, scheduled,
                  *body.mutable_graph());
      body.set_first_capture(first_capture);
    }
    out.set_on_host(on_host);
    out.set_stream(stream);
    out.set_transfer(static_cast<int32_t>(transfer));
    if (compiled == nullptr) return;
    for (const TaskDef& task : compiled->result.GetTaskDefs()) {
      EncodeTask(node, task, *out.add_tasks());
    }
  }

  void EncodeTask(const Node& node, const TaskDef& task, stored::Task& out) const {
    // The observer and the device are this process's.
    const auto& [kernel, variant, parameters, observer, device, stream, part, part_count] = task;
    out.set_kernel(kernel - target_.KernelsFor(node).data());
    out.set_variant(variant);
    out.set_parameters(TextOf(parameters.data(), parameters.size()));
    out.set_stream(stream);
    out.set_part(part);
    out.set_part_count(part_count);
  }

  const Target& target_;
  std::vector<Bytes>& parts_;
  stored::Program& program_;
  std::unordered_map<const Constant*, size_t> sources_;
  std::unordered_map<const Constant*, size_t> constants_;
};

// One for each entry.
class GraphDecoder {
 public:
  GraphDecoder(const std::vector<ConstantPtr>& constants, const Target& target)
      : constants_(constants), target_(target) {}

  Graph Decode(const stored::Graph& message) {
    Graph graph{.inputs = DecodeIds(message.inputs(), message),
                .outputs = DecodeIds(message.outputs(), message)};
    graph.values.reserve(message.values_size());
    for (const stored::Value& each : message.values()) {
      Value& value = graph.values.emplace_back(DecodeType(each.type()));
      value.name = each.name();
      if (each.constant() > 0) value.constant = constants_.at(each.constant() - 1);
      value.on_accelerator = each.on_accelerator();
      value.is_state = each.is_state();
    }
    graph.nodes.reserve(message.nodes_size());
    for (const stored::Node& each : message.nodes()) {
      graph.nodes.push_back(DecodeNode(each, message));
    }
    return graph;
  }

  SelectedTasks& tasks() { return tasks_; }

 private:
  template <typename Field>
  static std::vector<ValueId> DecodeIds(const Field& field, const stored::Graph& graph) {
    const auto is_valid = [&](int64_t id) { return id >= -1 && id < graph.values_size(); };
    Require(std::ranges::all_of(field, is_valid), "its plan names a value that it lacks");
    return {field.begin(), field.end()};
  }

  Node DecodeNode(const stored::Node& message, const stored::Graph& graph) {
    Node node{.name = message.name(),
              .domain = message.domain(),
              .op = message.op(),
              .opset = message.opset(),
              .inputs = DecodeIds(message.inputs(), graph),
              .outputs = DecodeIds(message.outputs(), graph),
              .index = message.index(),
              .on_host = message.on_host(),
              .stream = message.stream(),
              .transfer = static_cast<Transfer>(message.transfer())};
    const bool has_accelerator = target_.devices().accelerator() != nullptr;
    Require(node.stream < target_.devices().stream_count() && message.transfer() >= 0 &&
                node.transfer <= (has_accelerator ? Transfer::kWithinDevice : Transfer::kNone),
            node, " is on a stream or a device that is gone");
    for (const stored::Attribute& each : message.attributes()) {
      DecodeAttribute(each, node.attributes);
    }
    for (const stored::Body& body : message.bodies()) {
      node.bodies.push_back({body.name(), Decode(body.graph()), body.first_capture()});
    }
    const auto [tasks, is_new] = tasks_.try_emplace(node.name);
    Require(is_new, node, " occurs twice");
    for (const stored::Task& each : message.tasks()) {
      tasks->second.push_back(DecodeTask(node, each));
    }
    return node;
  }

  TaskDef DecodeTask(const Node& node, const stored::Task& message) const {
    const std::span kernels = target_.KernelsFor(node);
    Require(message.kernel() < kernels.size() &&
                kernels[message.kernel()].parameter_bytes == message.parameters().size(),
            "the kernel of ", node, " is gone");
    Require(message.stream() < target_.devices().stream_count(), "a stream of ", node, " is gone");
    TaskDef task = target_.BlankTask(kernels[message.kernel()], message.stream());
    std::ranges::copy(std::as_bytes(std::span(message.parameters())), task.parameters.data());
    task.variant = message.variant();
    task.part = message.part();
    task.part_count = message.part_count();
    return task;
  }

  const std::vector<ConstantPtr>& constants_;
  const Target& target_;
  SelectedTasks tasks_;
};

}  // namespace

std::string EncodeProgram(const CompiledGraphs& entries, std::span<const std::string> weight_keys,
                          std::span<const ConstantPtr> sources, const Target& target,
                          std::vector<Bytes>& parts) {
  stored::Program message;
  ProgramEncoder encoder(sources, target, parts, message);
  for (const auto& entry : entries)
    encoder.EncodeGraph(entry->graph(), entry.get(), *message.add_entries());
  for (const std::string& key : weight_keys) message.add_packed_weights(key);
  return Serialize(message);
}

DecodedProgram DecodeProgram(Bytes plan, const CacheFile& file,
                             std::span<const ConstantPtr> sources, const Target& target,
                             HostResourceCenter& resources) {
  google::protobuf::Arena arena;
  auto& message = *google::protobuf::Arena::CreateMessage<stored::Program>(&arena);
  Parse(plan, message);

  std::vector<ConstantPtr> constants;
  for (const stored::Constant& each : message.constants()) {
    const bool is_source = each.place_case() == stored::Constant::kSource;
    Require(!is_source || (each.source() < sources.size() && sources[each.source()]),
            "it names a weight that the model lacks");
    const ConstantPtr constant = is_source ? sources[each.source()] : file.Part(each.part());
    constant->AssumeDigest({each.digest_high(), each.digest_low()});
    constants.push_back(resources.Share(constant));
  }

  DecodedProgram program{
      .weight_keys = {message.packed_weights().begin(), message.packed_weights().end()}};
  for (const stored::Graph& entry : message.entries()) {
    GraphDecoder decoder(constants, target);
    Graph graph = decoder.Decode(entry);
    RequireSoundGraph(graph, decoder.tasks(), target);
    program.entries.push_back(
        std::make_unique<CompiledGraph>(entry.name(), std::move(graph), target, decoder.tasks()));
  }
  return program;
}

std::string EncodeOutputs(std::span<const Value> outputs) {
  stored::Signature message;
  for (const Value& output : outputs) EncodeType(output, *message.add_outputs());
  return Serialize(message);
}

std::vector<Value> DecodeOutputs(Bytes message) {
  stored::Signature signature;
  Parse(message, signature);
  std::vector<Value> outputs(signature.outputs_size());
  std::ranges::transform(signature.outputs(), outputs.begin(), DecodeType);
  return outputs;
}

}  // namespace gs::lowering
