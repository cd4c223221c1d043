#include <algorithm>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "gearshift/cpp/signature.hpp"
#include "kserve/elements.hpp"
#include "kserve/inference.hpp"
#include "kserve/json_tensor.hpp"

namespace gs::serve {
namespace {

namespace dom = simdjson::dom;
using PortList = std::span<const gs_port* const>;

constexpr size_t kMaxInferenceDepth = 64;
constexpr size_t kLongestQuotedName = 200;

// An empty tensor costs its sender nothing, however long a kernel walks along its other axes.
constexpr int64_t kMaxEmptyExtent = int64_t{1} << 31;

// Null counts as absent.
template <typename Value>
std::optional<Value> FindMember(dom::element object, const char* key, const char* expected) {
  dom::element member;
  if (object[key].get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  if constexpr (std::same_as<Value, dom::element>) {
    return member;
  } else {
    Value value{};
    Require(member.get(value) == simdjson::SUCCESS, '"', key, "\" must be ", expected);
    return value;
  }
}

template <typename Value>
Value RequiredMember(dom::element object, const char* key, const char* expected) {
  if (const std::optional<Value> value = FindMember<Value>(object, key, expected)) return *value;
  Fail(GS_INVALID_ARGUMENT, '"', key, "\" is missing");
}

template <typename Value>
std::optional<Value> FindParameter(dom::element object, const char* key, const char* expected) {
  const auto parameters = FindMember<dom::element>(object, "parameters", "");
  if (!parameters) return std::nullopt;
  Require(parameters->is_object(), "\"parameters\" must be an object");
  return FindMember<Value>(*parameters, key, expected);
}

// To pass over one of these would give the client something else than it asked for.
void RefuseTritonExtensions(dom::element tensor) {
  for (const char* key : {"shared_memory_region", "classification"}) {
    RequireSupport(!FindParameter<dom::element>(tensor, key, ""), key, " is not supported");
  }
}

size_t IndexOfPort(dom::element tensor, PortList ports, const char* role) {
  const auto read_name = [&] { return RequiredMember<std::string_view>(tensor, "name", "text"); };
  const std::string_view name = WithContext(read_name, "an ", role);
  const auto found = std::ranges::find(ports, name, &gs_port::name);
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const gs_port* port : ports) names += StrCat(names.empty() ? "'" : ", '", port->name, "'");
  Fail(GS_INVALID_ARGUMENT, "the model has no ", role, " '", name.substr(0, kLongestQuotedName),
       "', but ", names);
}

gs_shape ReadInputShape(dom::element input, const gs_port& port) {
  gs_shape shape{};
  int64_t extent = 1;
  for (const dom::element item : RequiredMember<dom::array>(input, "shape", "a list")) {
    int64_t size = 0;
    Require(item.get(size) == simdjson::SUCCESS && size >= 0,
            "each size of \"shape\" must be a whole number from 0");
    Append(shape, size);
    ByteSize(port.type, shape);  // It refuses what would overflow.
    extent *= std::max<int64_t>(size, 1);
  }
  Require(ElementCount(shape) > 0 || extent <= kMaxEmptyExtent, "shape ", shape, " is too large");
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  Require(PortHas(port, GS_PORT_ANY_RANK) ||
              std::equal(begin(shape), end(shape), begin(port.shape), end(port.shape), fits),
          "its shape is ", shape, ", but the model takes ", port.shape);
  return shape;
}

// Takes its bytes from the front of the binary part.
HostTensor ReadInput(dom::element input, const gs_port& port, std::string_view& binary) {
  RefuseTritonExtensions(input);
  const auto datatype = RequiredMember<std::string_view>(input, "datatype", "text");
  Require(datatype == DatatypeOf(port.type), "its datatype is '",
          datatype.substr(0, kLongestQuotedName), "', but the model takes ", DatatypeOf(port.type));
  HostTensor tensor{.type = port.type, .shape = ReadInputShape(input, port)};
  const auto size = FindParameter<uint64_t>(input, "binary_data_size", "a whole number from 0");
  if (!size) {
    ReadElements(RequiredMember<dom::element>(input, "data", ""), tensor);
    return tensor;
  }

  Require(!FindMember<dom::element>(input, "data", ""), "it has both data and a binary_data_size");
  const size_t wanted = ByteSize(tensor.type, tensor.shape);
  Require(*size == wanted, "its binary_data_size is ", *size, ", but its shape takes ", wanted);
  Require(wanted <= binary.size(), "it takes ", wanted, " bytes, but the body has only ",
          binary.size(), " left");
  const auto bytes = as_bytes(std::span(binary).first(wanted));
  tensor.bytes.assign(bytes.begin(), bytes.end());
  binary.remove_prefix(wanted);
  if (tensor.type == GS_BOOL) {
    for (std::byte& truth : tensor.bytes) truth = std::min(truth, std::byte{1});
  }
  return tensor;
}

std::vector<HostTensor> ReadInputs(dom::element root, PortList ports, std::string_view binary) {
  std::vector<HostTensor> inputs(ports.size());
  for (const dom::element input : RequiredMember<dom::array>(root, "inputs", "a list")) {
    const size_t index = IndexOfPort(input, ports, "input");
    const gs_port& port = *ports[index];
    Require(inputs[index].type == 0, "input '", port.name, "' is given twice");
    inputs[index] =
        WithContext([&] { return ReadInput(input, port, binary); }, "input '", port.name, "'");
  }
  for (size_t index = 0; index < ports.size(); ++index) {
    Require(inputs[index].type != 0, "input '", ports[index]->name, "' is missing");
  }
  Require(binary.empty(), "the body has ", binary.size(), " bytes that belong to no input");
  return inputs;
}

std::vector<Inference::Output> ReadWantedOutputs(dom::element root, PortList ports) {
  const bool are_binary =
      FindParameter<bool>(root, "binary_data_output", "true or false").value_or(false);
  std::vector<Inference::Output> outputs;
  if (const auto listed = FindMember<dom::array>(root, "outputs", "a list")) {
    for (const dom::element output : *listed) {
      const size_t index = IndexOfPort(output, ports, "output");
      Require(std::ranges::count(outputs, index, &Inference::Output::index) == 0, "output '",
              ports[index]->name, "' is asked for twice");
      RefuseTritonExtensions(output);
      const auto is_binary = FindParameter<bool>(output, "binary_data", "true or false");
      outputs.push_back({index, is_binary.value_or(are_binary)});
    }
  }
  if (!outputs.empty()) return outputs;
  for (size_t index = 0; index < ports.size(); ++index) outputs.push_back({index, are_binary});
  return outputs;
}

size_t LengthOfJson(const Request& request) {
  const std::string_view text = request.Header("inference-header-content-length");
  const size_t length =
      text.empty() ? request.body.size() : NumberFromText<size_t>(text).value_or(SIZE_MAX);
  Require(length <= request.body.size(),
          "Inference-Header-Content-Length must be a number up to the body's ",
          request.body.size());
  return length;
}

}  // namespace

Inference ReadInference(const Request& request, const gs_signature& signature) {
  const std::string_view body = request.body;
  const size_t length = LengthOfJson(request);
  const std::string_view json = WithoutUtf8Mark(body.substr(0, length));
  dom::parser parser;
  dom::element root;
  simdjson::error_code failure = parser.allocate(json.size(), kMaxInferenceDepth);
  if (failure == simdjson::SUCCESS) failure = parser.parse(json.data(), json.size()).get(root);
  Require(failure == simdjson::SUCCESS, "malformed JSON: ", simdjson::error_message(failure));
  Require(root.is_object(), "the request must be a JSON object");

  Inference inference{
      .inputs = ReadInputs(root, {signature.inputs, signature.input_count}, body.substr(length)),
      .outputs = ReadWantedOutputs(root, {signature.outputs, signature.output_count})};
  if (const auto id = FindMember<std::string_view>(root, "id", "text")) inference.id = *id;
  return inference;
}

}  // namespace gs::serve
