#include "files/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "files/gguf.hpp"
#include "files/gguf_names.hpp"
#include "files/quantised_tensors.hpp"
#include "files/safetensors.hpp"
#include "gearshift/draft/checkpoint.h"
#include "gearshift/io/files.hpp"
#include "weights/random.hpp"

namespace gs::checkpoint {
namespace {

Json JsonOfValue(const GgufValue& value) {
  Json list = Json::array();
  for (const int64_t integer : value.integers) {
    // As the parser would store it.
    const Json number = integer < 0 ? Json(integer) : Json(static_cast<uint64_t>(integer));
    list.push_back(value.is_boolean ? Json(integer != 0) : number);
  }
  for (const double number : value.numbers) list.push_back(number);
  for (const std::string& text : value.texts) {
    // Whoever quotes a setting must be able to count on UTF-8.
    list.push_back(Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)));
  }
  return value.is_array ? list : list.front();
}

StoredTensors ReadGgufSet(const std::string& path, const FileOpener& open, Json& metadata) {
  const GgufVisitor keeper{
      [](std::string_view key, bool is_array) {
        return !is_array || !key.starts_with("tokenizer.");
      },
      [&](const std::string& key, const GgufValue& value) { metadata[key] = JsonOfValue(value); }};
  const std::vector<std::string> shards = GgufShards(path);
  if (shards.size() > 1) {
    for (const std::string& shard : shards) {
      if (!IsFile(shard)) Fail(GS_NOT_FOUND, "the shard ", BaseName(shard), " is missing");
    }
  }
  StoredTensors tensors;
  for (const std::string& shard : shards) {
    const auto read = [&] {
      for (auto& [name, tensor] :
           ReadGguf(open(shard), shard == shards[0] ? keeper : GgufVisitor())) {
        AddTensor(tensors, name, std::move(tensor));
      }
    };
    shards.size() > 1 ? WithContext(read, BaseName(shard)) : read();
  }
  const Json& expected = MemberOf(metadata, "split.tensors.count");
  Require(expected.is_null() || expected == tensors.size(),
          "it is one of several shards, which must",
          " be named like NAME-00001-of-00002.gguf: ", tensors.size(), " of ", expected.dump(),
          " tensors were found");
  return tensors;
}

void CollectIds(const Json& ids, std::vector<int32_t>& out) {
  for (const Json& id : ids) {               // A single number is visited too.
    if (id.is_null() || id == -1) continue;  // Both stand for none.
    const double number = id.is_number() ? id.get<double>() : -1;
    Require(number >= 0 && number <= INT32_MAX && number == std::floor(number),
            "its eos_token_id holds ", id.dump(), ", which is no token's id");
    if (std::ranges::count(out, id.get<int32_t>()) == 0) out.push_back(id.get<int32_t>());
    Require(out.size() <= size_t{GS_MAX_STOP_IDS}, "it has more than ", size_t{GS_MAX_STOP_IDS},
            " stop tokens");
  }
}

}  // namespace

Checkpoint::Checkpoint(const std::string& path, FileOpener open, bool has_random_weights)
    : open_(std::move(open)),
      has_random_weights_(has_random_weights),
      config_(std::make_unique<Json>(Json::object())) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) {
    Require(!has_random_weights, "random weights need a config.json, not a GGUF file");
    tensors_ = ReadGgufSet(path, open_, *config_);
    return;
  }
  folder_ = path;
  *config_ = ReadJson("config.json");
  if (config_->is_null()) Fail(GS_NOT_FOUND, "the folder has no config.json");
  Require(config_->is_object(), "config.json: it is not a JSON object");
  open_(folder_ + "/config.json");  // So that ranks compare it, with the weights.
  QuantisationMethod(*config_);
  if (has_random_weights) return;
  tensors_ = ReadSafetensorsFolder(folder_, open_);
  JoinQuantisedTensors(*config_, tensors_);
}

Checkpoint::~Checkpoint() = default;

Json Checkpoint::ReadJson(const std::string& name) const {
  RequireInsideFolder(name);
  return is_gguf() ? Json() : ReadJsonFile(folder_, name);
}

std::unique_ptr<Checkpoint> Checkpoint::Within(const std::string& folder) const {
  RequireInsideFolder(folder);
  const auto open = [&] {
    return std::make_unique<Checkpoint>(StrCat(folder_, '/', folder), open_, has_random_weights_);
  };
  std::unique_ptr<Checkpoint> inner = WithContext(open, folder);
  inner->prefix_ = StrCat(prefix_, folder, '/');
  return inner;
}

const Shape* Checkpoint::ShapeOf(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() ? &found->second.shape : nullptr;
}

Weight Checkpoint::Get(const std::string& name, const Shape& shape) const {
  Weight& weight = used_[name];
  if (weight && weight->shape() == shape) return weight;
  if (has_random_weights_) return weight = MadeUp(name, shape);
  const auto found = tensors_.find(name);
  Require(found != tensors_.end(), "tensor '", prefix_, name, "' is missing");
  const StoredTensor& tensor = found->second;
  const auto read = [&] {
    Require(tensor.shape == shape, "it has shape ", ShapeText(tensor.shape),
            ", but the configuration asks for ", ShapeText(shape));
    return WeightOf(prefix_ + name, tensor);
  };
  return weight =
             WithContext(read, "tensor '", name, "' of ", prefix_, BaseName(tensor.file->path));
}

Weight Checkpoint::MadeUp(const std::string& name, const Shape& shape) const {
  const bool is_gain = shape.size() == 1 && (name.ends_with("weight") || name.ends_with("gamma"));
  const Json& given = MemberOf(*config_, config_->contains("dtype") ? "dtype" : "torch_dtype");
  BlockType type = BlockType::kBf16;
  if (given == "float32") type = BlockType::kF32;
  if (given == "float16") type = BlockType::kF16;
  if (shape.size() == 3 && shape[2] % 32 == 0 && QuantisationMethod(*config_) == "mxfp4") {
    type = BlockType::kMxfp4;
  }
  const Weight weight = RandomWeight(FormatOf(type), shape, prefix_ + name);
  return is_gain ? AsFloat32(weight, 1, 1) : weight;
}

std::vector<std::string> Checkpoint::UnusedTensors() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors_) {
    if (!used_.contains(name)) names.push_back(name);
  }
  return names;
}

uint64_t Checkpoint::CountParameters() const {
  uint64_t count = 0;
  for (const auto& [name, tensor] : tensors_) {
    if (tensor.format) count += CountElements(tensor.shape);
  }
  for (const auto& [name, weight] : used_) {
    if (has_random_weights_ && weight) count += CountElements(weight->shape());
  }
  return count;
}

std::vector<int32_t> Checkpoint::StopIds() const {
  std::vector<int32_t> ids;
  const Json generation = ReadJson("generation_config.json");
  for (const Json* settings : {&generation, &config(), &MemberOf(config(), "text_config")}) {
    CollectIds(MemberOf(*settings, "eos_token_id"), ids);
  }
  for (const char* ending : {"eos", "eot", "eom"}) {
    CollectIds(MemberOf(config(), StrCat("tokenizer.ggml.", ending, "_token_id")), ids);
  }
  return ids;
}

}  // namespace gs::checkpoint
