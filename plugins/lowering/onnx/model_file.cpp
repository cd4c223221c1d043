#include "onnx/model_file.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>
#include <string_view>

#include "gearshift/cpp/tensor.hpp"
#include "graph/control_layout.hpp"

namespace gs::lowering {
namespace {

using google::protobuf::MessageLite;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

CodedInputStream StreamOver(Bytes bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

struct Field {
  int number;
  Bytes payload;
};

class FileParser {
 public:
  explicit FileParser(Bytes file) : file_(file) {}

  ModelFile ParseModel() const {
    ModelFile result;
    bool has_graph = false;
    for (const auto& [number, payload] :
         ParseExcept(file_, result.model,
                     {onnx::Model::kGraphFieldNumber, onnx::Model::kFunctionsFieldNumber})) {
      if (number == onnx::Model::kGraphFieldNumber) {
        ParseGraph(payload, result.graph, 0);  // Protobuf merges the repeats of a message field.
        has_graph = true;
      } else {
        ParseFunction(payload, result.functions.emplace_back());
      }
    }
    Require(has_graph, "it holds no graph: it is cut short, or not an ONNX model");
    return result;
  }

 private:
  void ParseGraph(Bytes bytes, FileGraph& result, size_t depth) const {
    RequireSupport(depth <= kMaxBodyDepth, "graphs are nested more than ", kMaxBodyDepth, " deep");
    for (const auto& [number, payload] :
         ParseExcept(bytes, result.message,
                     {onnx::Graph::kNodeFieldNumber, onnx::Graph::kInitializerFieldNumber})) {
      if (number == onnx::Graph::kNodeFieldNumber) {
        ParseNode(payload, result.nodes.emplace_back(), depth);
      } else {
        result.initializers.push_back(ParseTensor(payload));
      }
    }
  }

  void ParseNode(Bytes bytes, FileNode& node, size_t depth) const {
    for (const Field& field :
         ParseExcept(bytes, node.message, {onnx::Node::kAttributeFieldNumber})) {
      ParseAttribute(field.payload, node.attributes.emplace_back(), depth);
    }
  }

  void ParseAttribute(Bytes bytes, FileAttribute& attribute, size_t depth) const {
    for (const auto& [number, payload] :
         ParseExcept(bytes, attribute.message,
                     {onnx::Attribute::kTFieldNumber, onnx::Attribute::kGFieldNumber})) {
      if (number == onnx::Attribute::kTFieldNumber) {
        attribute.tensor = ParseTensor(payload);
      } else {
        attribute.graph.resize(1);
        ParseGraph(payload, attribute.graph[0], depth + 1);
      }
    }
  }

  void ParseFunction(Bytes bytes, FileFunction& function) const {
    constexpr int kNode = onnx::Function::kNodeFieldNumber;
    constexpr int kDefault = onnx::Function::kAttributeProtoFieldNumber;
    for (const auto& [number, payload] : ParseExcept(bytes, function.message, {kNode, kDefault})) {
      if (number == kNode) {
        ParseNode(payload, function.nodes.emplace_back(), 0);
      } else {
        ParseAttribute(payload, function.defaults.emplace_back(), 0);
      }
    }
  }

  FileTensor ParseTensor(Bytes bytes) const {
    constexpr int kRaw = onnx::Tensor::kRawDataFieldNumber;
    constexpr int kFloats = onnx::Tensor::kFloatDataFieldNumber;
    FileTensor tensor;
    const auto data = ParseExcept(bytes, tensor.message, {kRaw, kFloats});
    if (data.empty()) return tensor;
    // One packed run of floats has the same bytes as raw_data.
    const bool plain_floats =
        tensor.message.data_type() == GS_FLOAT32 && tensor.message.float_data().empty();
    if (data.size() == 1 && (data[0].number == kRaw || plain_floats)) {
      tensor.elements = data[0].payload;
    } else {
      tensor.message.Clear();
      Merge(bytes, tensor.message);
    }
    return tensor;
  }

  // Parses a message without its length-delimited fields of the given numbers, and returns those.
  std::vector<Field> ParseExcept(Bytes bytes, MessageLite& message,
                                 std::initializer_list<int> numbers) const {
    std::vector<Field> fields;
    CodedInputStream stream = StreamOver(bytes);
    const auto position = [&] { return static_cast<size_t>(stream.CurrentPosition()); };
    size_t unmerged = 0;
    while (position() < bytes.size()) {
      const size_t start = position();
      const uint32_t tag = stream.ReadTag();
      const int number = WireFormatLite::GetTagFieldNumber(tag);
      if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED ||
          std::ranges::count(numbers, number) == 0) {
        RequireIntact(WireFormatLite::SkipField(&stream, tag), bytes.subspan(start));
        continue;
      }
      int length = 0;
      RequireIntact(stream.ReadVarintSizeAsInt(&length) && stream.Skip(length),
                    bytes.subspan(start));
      fields.push_back({number, bytes.first(position()).last(length)});
      Merge(bytes.first(start).subspan(unmerged), message);
      unmerged = position();
    }
    Merge(bytes.subspan(unmerged), message);
    return fields;
  }

  void Merge(Bytes bytes, MessageLite& message) const {
    if (bytes.empty()) return;
    CodedInputStream stream = StreamOver(bytes);
    RequireIntact(message.MergeFromCodedStream(&stream), bytes);
  }

  void RequireIntact(bool intact, Bytes place) const {
    Require(intact, "it is cut short, damaged or not an ONNX model: the field at byte ",
            place.data() - file_.data(), " of ", file_.size(), " cannot be read");
  }

  Bytes file_;
};

}  // namespace

ModelFile ParseModelFile(Bytes file) {
  Require(!file.empty(), "the file is empty");
  Require(file.size() <= INT_MAX, "an ONNX file holds at most 2 GiB; save it with external data");
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  Require(!text.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer; fetch the model itself with `git lfs pull`");
  return FileParser(file).ParseModel();
}

}  // namespace gs::lowering
