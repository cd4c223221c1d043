#include "files/gguf.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

namespace gs::checkpoint {
namespace {

enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

// The types of tensors that no kernel reads, so that a refusal can name them.
constexpr auto kOtherTensorTypes = std::to_array<std::pair<uint32_t, const char*>>({
    {9, "Q8_1"},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {24, "I8"},
    {25, "I16"},
    {26, "I32"},
    {27, "I64"},
    {28, "F64"},
    {29, "IQ1_M"},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {40, "NVFP4"},
});

// Reads a file's header from its start, through a buffer.
class HeaderCursor {
 public:
  explicit HeaderCursor(const InputFile& file) : file_(file) {}

  size_t offset() const { return offset_; }

  // Valid until the next call.
  std::string_view Take(size_t bytes) {
    constexpr size_t kBufferBytes = size_t{256} << 10;
    if (offset_ + bytes > start_ + buffer_.size() || bytes > buffer_.size()) {
      RequireRoom(bytes, 1);
      start_ = offset_;
      buffer_.resize(std::min(std::max(bytes, kBufferBytes), file_.size - start_));
      file_.read(start_, std::as_writable_bytes(std::span(buffer_)));
    }
    offset_ += bytes;
    return {buffer_.data() + (offset_ - bytes - start_), bytes};
  }

  template <typename T>
  T Next() {
    T value{};
    const std::string_view bytes = Take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view NextText() { return Take(Next<uint64_t>()); }

  // Checks a count before anything is allocated for it.
  void RequireRoom(uint64_t count, size_t least_bytes_each) const {
    constexpr size_t kMaxHeaderBytes = size_t{256} << 20;
    Require(count <= (file_.size - offset_) / least_bytes_each,
            "it is cut short or damaged: what begins at byte ", offset_, " goes beyond its ",
            file_.size, " bytes");
    Require(offset_ + count * least_bytes_each <= kMaxHeaderBytes,
            "it is damaged, or its header is beyond the limit of ", kMaxHeaderBytes, " bytes");
  }

 private:
  const InputFile& file_;
  std::string buffer_;
  size_t start_ = 0;
  size_t offset_ = 0;
};

int64_t NextInteger(HeaderCursor& in, ValueType type) {
  switch (type) {
    case ValueType::kBool:
    case ValueType::kU8: return in.Next<uint8_t>();
    case ValueType::kI8: return in.Next<int8_t>();
    case ValueType::kU16: return in.Next<uint16_t>();
    case ValueType::kI16: return in.Next<int16_t>();
    case ValueType::kU32: return in.Next<uint32_t>();
    case ValueType::kI32: return in.Next<int32_t>();
    case ValueType::kU64:
    case ValueType::kI64: return in.Next<int64_t>();
    case ValueType::kArray: Fail(GS_UNSUPPORTED, "lists of lists are not supported");
    default: Fail(GS_INVALID_ARGUMENT, "its type ", static_cast<uint32_t>(type), " is unknown");
  }
}

GgufValue NextValue(HeaderCursor& in, ValueType type, bool is_kept) {
  constexpr uint64_t kMaxItems = uint64_t{1} << 23;
  GgufValue value{.is_array = type == ValueType::kArray};
  if (value.is_array) type = in.Next<ValueType>();
  value.is_boolean = type == ValueType::kBool;
  const uint64_t count = value.is_array ? in.Next<uint64_t>() : 1;
  in.RequireRoom(count, 1);
  Require(count <= kMaxItems, "it has ", count, " items; the limit is ", kMaxItems);
  const auto keep = [&](auto& list, auto item) {
    if (is_kept) list.emplace_back(item);
  };
  for (uint64_t i = 0; i < count; ++i) {
    switch (type) {
      case ValueType::kString: keep(value.texts, in.NextText()); break;
      case ValueType::kF32: keep(value.numbers, in.Next<float>()); break;
      case ValueType::kF64: keep(value.numbers, in.Next<double>()); break;
      default: keep(value.integers, NextInteger(in, type));
    }
  }
  return value;
}

void ReadGgufVersion(HeaderCursor& in) {
  Require(in.Take(4) == "GGUF", "it is not a GGUF file");
  const auto version = in.Next<uint32_t>();
  RequireSupport(version == 0 || (version & 0xFFFF) != 0, "big-endian GGUF is not supported");
  RequireSupport(version == 2 || version == 3, "GGUF version ", version, " is not supported");
}

// Returns the alignment of the tensors.
size_t ReadMetadata(HeaderCursor& in, uint64_t count, const GgufVisitor& visitor) {
  size_t alignment = 32;
  std::set<std::string> keys;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string key(in.NextText());
    Require(keys.insert(key).second, "the key '", key, "' is there twice");
    const auto type = in.Next<ValueType>();
    const bool is_alignment = key == "general.alignment";
    const bool is_wanted = visitor.wants && visitor.wants(key, type == ValueType::kArray);
    const GgufValue value = WithContext(
        [&] { return NextValue(in, type, is_wanted || is_alignment); }, "key '", key, "'");
    if (is_alignment) {
      alignment = type == ValueType::kU32 ? value.integers[0] : 0;
      Require(std::has_single_bit(alignment), "general.alignment is not a power of two");
    }
    if (is_wanted) visitor.visit(key, value);
  }
  return alignment;
}

// Its offset counts from the start of the data.
StoredTensor NextTensor(HeaderCursor& in) {
  constexpr uint32_t kMaxRank = 4;
  const auto rank = in.Next<uint32_t>();
  Require(rank <= kMaxRank, "it has ", rank, " axes");
  StoredTensor tensor{.shape = Shape(rank)};
  for (uint32_t axis = rank; axis > 0; --axis) tensor.shape[axis - 1] = in.Next<int64_t>();
  const size_t elements = CountElements(tensor.shape);
  const auto type = in.Next<uint32_t>();
  tensor.offset = in.Next<uint64_t>();
  Require(tensor.offset <= INT64_MAX, "its offset is beyond any file");

  tensor.type = StrCat("number ", type);
  for (const auto& [number, name] : kOtherTensorTypes) {
    if (number == type) tensor.type = name;
  }
  for (const BlockFormat& format : kBlockFormats) {
    if (static_cast<uint32_t>(format.type) != type) continue;
    Require((rank > 0 ? tensor.shape.back() : 1) % format.weights == 0, "its rows are not whole ",
            format.name, " blocks");
    tensor.type = format.name;
    tensor.format = format;
    tensor.bytes = format.BytesOf(elements);
  }
  return tensor;
}

}  // namespace

StoredTensors ReadGguf(const FilePtr& file, const GgufVisitor& visitor) {
  constexpr uint64_t kMaxEntries = uint64_t{1} << 18;
  RequireNoLfsPointer(*file);
  HeaderCursor in(*file);
  ReadGgufVersion(in);
  const auto tensor_count = in.Next<uint64_t>();
  const auto key_count = in.Next<uint64_t>();
  Require(std::max(tensor_count, key_count) <= kMaxEntries, "it claims ", tensor_count,
          " tensors and ", key_count, " keys; the limit for each is ", kMaxEntries);
  const size_t alignment = ReadMetadata(in, key_count, visitor);

  StoredTensors tensors;
  for (uint64_t i = 0; i < tensor_count; ++i) {
    const std::string name(in.NextText());
    AddTensor(tensors, name, WithContext([&] { return NextTensor(in); }, "tensor '", name, "'"));
  }
  const size_t data_start = (in.offset() + alignment - 1) / alignment * alignment;
  for (auto& [name, tensor] : tensors) {
    tensor.file = file;
    tensor.offset += data_start;
  }
  RequireWholeAndApart(tensors);
  return tensors;
}

}  // namespace gs::checkpoint
