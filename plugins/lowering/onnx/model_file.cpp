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
  Extent payload;
};

// The part of the file that the parser is at.
class FileWindow {
 public:
  explicit FileWindow(const SourceFile& file) : file_(file) {}

  // Valid until the next call.
  Bytes Show(Extent part) {
    if (file_.image()) return file_.image()->bytes().subspan(part.offset, part.size);
    if (part.offset < offset_ || part.end() > offset_ + bytes_.size()) {
      offset_ = part.offset - part.offset % SourceFile::kBlockBytes;
      bytes_.resize(std::min(RoundUp(part.end(), SourceFile::kBlockBytes), file_.size()) - offset_);
      file_.Read(offset_, bytes_);
    }
    return Bytes(bytes_).subspan(part.offset - offset_, part.size);
  }

 private:
  const SourceFile& file_;
  size_t offset_ = 0;
  std::vector<std::byte> bytes_;
};

// A FlatBuffer names its kind in bytes 4 to 7.
bool HasOrtMark(const SourceFile& file) {
  constexpr std::string_view kMark = "ORTM";
  return file.size() >= 2 * kMark.size() &&
         std::ranges::equal(FileWindow(file).Show({kMark.size(), kMark.size()}),
                            std::as_bytes(std::span(kMark)));
}

class FileParser {
 public:
  explicit FileParser(const SourceFile& file) : file_{.size = file.size()}, window_(file) {}

  ModelFile ParseModel() {
    constexpr std::string_view kPointer = "version https://git-lfs";
    Require(!std::ranges::equal(window_.Show({0, std::min(kPointer.size(), file_.size)}),
                                std::as_bytes(std::span(kPointer))),
            "it is a Git LFS pointer; fetch the model itself with `git lfs pull`");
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
  void ParseGraph(Extent bytes, FileGraph& result, size_t depth) {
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

  void ParseNode(Extent bytes, FileNode& node, size_t depth) {
    for (const Field& field :
         ParseExcept(bytes, node.message, {onnx::Node::kAttributeFieldNumber})) {
      ParseAttribute(field.payload, node.attributes.emplace_back(), depth);
    }
  }

  void ParseAttribute(Extent bytes, FileAttribute& attribute, size_t depth) {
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

  void ParseFunction(Extent bytes, FileFunction& function) {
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

  FileTensor ParseTensor(Extent bytes) {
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
  std::vector<Field> ParseExcept(Extent bytes, MessageLite& message,
                                 std::initializer_list<int> numbers) {
    std::vector<Field> fields;
    size_t unmerged = bytes.offset;
    for (size_t start = bytes.offset; start < bytes.end();) {
      const auto [number, payload] = FieldAt({start, bytes.end() - start});
      if (std::ranges::count(numbers, number) > 0) {
        fields.push_back({number, payload});
        Merge({unmerged, start - unmerged}, message);
        unmerged = payload.end();
      }
      start = payload.end();
    }
    Merge({unmerged, bytes.end() - unmerged}, message);
    return fields;
  }

  // The first field of the rest of a message. Unless it is length-delimited, its number is 0.
  Field FieldAt(Extent rest) {
    constexpr size_t kTwoVarints = 20;
    CodedInputStream stream =
        StreamOver(window_.Show({rest.offset, std::min(rest.size, kTwoVarints)}));
    const uint32_t tag = stream.ReadTag();
    const bool has_length =
        WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    int length = 0;
    RequireIntact(
        has_length ? stream.ReadVarintSizeAsInt(&length) : WireFormatLite::SkipField(&stream, tag),
        rest);
    const Extent payload{rest.offset + stream.CurrentPosition(), static_cast<size_t>(length)};
    RequireIntact(payload.end() <= rest.end(), rest);
    return {has_length ? WireFormatLite::GetTagFieldNumber(tag) : 0, payload};
  }

  void Merge(Extent bytes, MessageLite& message) {
    if (bytes.size == 0) return;
    CodedInputStream stream = StreamOver(window_.Show(bytes));
    RequireIntact(message.MergeFromCodedStream(&stream), bytes);
  }

  void RequireIntact(bool intact, Extent place) const {
    Require(intact, "it is cut short, damaged or not an ONNX model: the field at byte ",
            place.offset, " of ", file_.size, " cannot be read");
  }

  Extent file_;
  FileWindow window_;
};

}  // namespace

ModelFile ParseModelFile(const SourceFile& file, std::string_view name) {
  Require(file.size() > 0, "the file is empty");
  RequireSupport(!name.ends_with(".ort") && !HasOrtMark(file),
                 "it is in ONNX Runtime's own .ort format, which is not supported; use the .onnx "
                 "file that it was converted from");
  Require(file.size() <= INT_MAX, "an ONNX file holds at most 2 GiB; save it with external data");
  return FileParser(file).ParseModel();
}

}  // namespace gs::lowering
