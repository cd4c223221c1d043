#include "files/safetensors.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gearshift/io/files.hpp"

namespace gs::checkpoint {
namespace {

struct ElementType {
  std::string_view name;
  size_t bytes;
  std::optional<BlockType> block_type;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {"F32", 4, BlockType::kF32},
    {"F16", 2, BlockType::kF16},
    {"BF16", 2, BlockType::kBf16},
    {"F8_E4M3", 1, {}},
    {"U8", 1, {}},
});

Shape SizesIn(const Json& entry, const char* key) {
  const Json& list = MemberOf(entry, key);
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  Require(list.is_array() && std::all_of(list.begin(), list.end(), is_size), "its ", key,
          " is not a list of sizes");
  return list.get<Shape>();
}

StoredTensor DescribeEntry(const Json& entry, const FilePtr& file, size_t data_start) {
  const Json& type = MemberOf(entry, "dtype");
  const Shape offsets = SizesIn(entry, "data_offsets");
  Require(type.is_string(), "it has no dtype");
  Require(offsets.size() == 2 && offsets[0] <= offsets[1], "its data_offsets are no range");
  StoredTensor tensor{.type = type.get<std::string>(),
                      .shape = SizesIn(entry, "shape"),
                      .file = file,
                      .offset = data_start + offsets[0],
                      .bytes = static_cast<size_t>(offsets[1] - offsets[0])};
  const size_t elements = CountElements(tensor.shape);
  for (const ElementType& known : kElementTypes) {
    if (known.name != tensor.type) continue;
    if (tensor.bytes != elements * known.bytes) {
      Fail(GS_INVALID_ARGUMENT, "it has ", tensor.bytes, " bytes, but ", tensor.type, ' ',
           ShapeText(tensor.shape), " needs ", elements * known.bytes);
    }
    if (known.block_type) tensor.format = FormatOf(*known.block_type);
  }
  return tensor;
}

std::string ReadJsonHeader(const InputFile& file) {
  constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // As the format has it.
  uint64_t length = 0;
  Require(file.size >= sizeof length, "it is cut short: it has only ", file.size, " bytes");
  RequireNoLfsPointer(file);
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  Require(length <= kMaxHeaderBytes, "it is not a safetensors file");
  Require(length <= file.size - sizeof length, "it is cut short: its header needs ", length,
          " bytes, but the file has ", file.size);
  std::string header(length, '\0');
  file.read(sizeof length, std::as_writable_bytes(std::span(header)));
  return header;
}

// By tensor.
std::map<std::string, std::string> ReadWeightMap(const std::string& folder) {
  const Json index = ReadJsonFile(folder, kSafetensorsIndex);
  std::map<std::string, std::string> shards;
  if (index.is_null()) return shards;
  const Json& map = MemberOf(index, "weight_map");
  Require(map.is_object() && !map.empty(), kSafetensorsIndex, ": it has no weight_map");
  for (const auto& [tensor, shard] : map.items()) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    Require(name.ends_with(".safetensors") &&
                name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
            kSafetensorsIndex, ": tensor '", tensor,
            "' is not in a .safetensors file of this folder");
    shards.emplace(tensor, name);
  }
  return shards;
}

std::set<std::string> FilesIn(const std::map<std::string, std::string>& weight_map) {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : weight_map) names.insert(shard);
  return names;
}

}  // namespace

StoredTensors ReadSafetensors(const FilePtr& file) {
  const std::string text = ReadJsonHeader(*file);
  const Json header = WithContext([&] { return ParseSortedJson(text); }, "its header");
  Require(header.is_object(), "its header is not a JSON object");
  StoredTensors tensors;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    const auto describe = [&] {
      return DescribeEntry(entry.value(), file, sizeof(uint64_t) + text.size());
    };
    AddTensor(tensors, entry.key(), WithContext(describe, "tensor '", entry.key(), "'"));
  }
  RequireWholeAndApart(tensors);
  return tensors;
}

std::set<std::string> ShardsOfFolder(const std::string& folder) {
  return FilesIn(ReadWeightMap(folder));
}

StoredTensors ReadSafetensorsFolder(const std::string& folder, const FileOpener& open) {
  const auto read = [&](const std::string& name) {
    return WithContext([&] { return ReadSafetensors(open(StrCat(folder, '/', name))); }, name);
  };
  if (IsFile(StrCat(folder, '/', kSafetensorsFile))) return read(kSafetensorsFile);

  const std::map<std::string, std::string> weight_map = ReadWeightMap(folder);
  const bool has_pickles = std::ranges::any_of(ListFolder(folder), [](const std::string& name) {
    return name.starts_with("pytorch_model");
  });
  Require(!weight_map.empty(), "it has neither ", kSafetensorsFile, " nor ", kSafetensorsIndex,
          has_pickles ? "; pickled weights can run code, so convert them to safetensors" : "");
  std::map<std::string, StoredTensors> shards;
  for (const std::string& name : FilesIn(weight_map)) {
    if (!IsFile(StrCat(folder, '/', name))) Fail(GS_NOT_FOUND, "the shard ", name, " is missing");
    shards.emplace(name, read(name));
  }
  StoredTensors tensors;
  for (const auto& [tensor, shard] : weight_map) {
    Require(shards.at(shard).contains(tensor), shard, " lacks tensor '", tensor, "', which ",
            kSafetensorsIndex, " puts there");
    tensors.insert(shards.at(shard).extract(tensor));
  }
  return tensors;
}

}  // namespace gs::checkpoint
