#include "tensors/item_file.hpp"

#include "gearshift/cpp/items.hpp"
#include "gearshift/cpp/signature.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/onnx/tensor_message.hpp"
#include "gearshift/ops/types.hpp"
#include "tensors/ports.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::model {
namespace {

// The values of elem_type.
constexpr int kOfTensor = 1;
constexpr int kOfSequence = 3;

// Nothing for an optional with no value.
std::optional<onnx::Sequence> ParseItems(const std::string& file, const gs_port& port) {
  onnx::Sequence sequence;
  if (!PortHas(port, GS_PORT_OPTIONAL)) {
    Require(sequence.ParseFromString(file), "it is not an ONNX sequence, or it is cut short");
    return sequence;
  }
  onnx::Optional optional;
  Require(optional.ParseFromString(file), "it is not an ONNX optional, or it is cut short");
  if (!optional.has_tensor_value() && !optional.has_sequence_value()) return std::nullopt;
  Require(optional.has_sequence_value() == PortHas(port, GS_PORT_SEQUENCE), "'", port.name,
          optional.has_sequence_value() ? "' takes no sequence" : "' takes a sequence");
  if (optional.has_sequence_value()) return optional.sequence_value();
  *sequence.add_tensor_values() = optional.tensor_value();
  return sequence;
}

std::vector<std::byte> DecodeItems(const std::string& file, const gs_port& port) {
  const std::optional<onnx::Sequence> sequence = ParseItems(file, port);
  if (!sequence) return std::vector<std::byte>(sizeof(kNoItem));
  // A tensor's file parses as an empty sequence, with its element type in this field.
  Require(sequence->elem_type() <= kOfTensor && sequence->unknown_fields().empty(),
          "it is not a sequence of tensors, which '", port.name, "' takes");
  std::vector<HostTensor> items;
  for (const onnx::Tensor& message : sequence->tensor_values()) {
    const gs_type type = items.emplace_back(TensorOfMessage(message)).type;
    Require(type == port.item_type, "it holds ", TypeName(type), ", but '", port.name, "' takes ",
            TypeName(port.item_type));
  }
  return PackItems(Views(items));
}

onnx::Sequence EncodeItems(const gs_port& port, const gs_tensor& packed) {
  RequireSupport(BitsOf(port.item_type) >= 8, "items of ", TypeName(port.item_type),
                 " cannot be written");
  onnx::Sequence sequence;
  sequence.set_name(port.name);
  sequence.set_elem_type(kOfTensor);
  for (const gs_tensor& item : UnpackItems(packed, port.item_type)) {
    onnx::Tensor& message = *sequence.add_tensor_values();
    message.set_data_type(item.type);
    message.mutable_dims()->Add(begin(item.shape), end(item.shape));
    message.set_raw_data(Data<const char>(item), ByteSize(item));
  }
  return sequence;
}

}  // namespace

HostTensor ReadItemFile(const std::string& path, const gs_port& port) {
  Require(path.ends_with(".pb"), path, ": '", port.name, "' is ", PortType(port),
          ", which only a .pb file can hold");
  const std::string file = ReadFile(path, kMaxTensorFileBytes);
  std::vector<std::byte> packed = WithContext([&] { return DecodeItems(file, port); }, path);
  return {GS_UINT8, MakeShape({std::ssize(packed)}), std::move(packed)};
}

void WriteItemFile(const std::string& path, const gs_port& port, const gs_tensor& packed) {
  Require(ByteSize(packed) <= kMaxTensorFileBytes, path, ": a .pb file holds at most 2 GiB");
  if (!PortHas(port, GS_PORT_OPTIONAL)) {
    return ReplaceFile(path, {EncodeItems(port, packed).SerializeAsString()});
  }
  const bool is_sequence = PortHas(port, GS_PORT_SEQUENCE);
  onnx::Optional optional;
  optional.set_name(port.name);
  optional.set_elem_type(is_sequence ? kOfSequence : kOfTensor);
  if (HasValue(packed)) {
    const onnx::Sequence items = EncodeItems(port, packed);
    if (is_sequence) {
      *optional.mutable_sequence_value() = items;
    } else {
      Require(items.tensor_values_size() == 1, path, ": the optional has no item");
      *optional.mutable_tensor_value() = items.tensor_values(0);
    }
  }
  ReplaceFile(path, {optional.SerializeAsString()});
}

}  // namespace gs::model
