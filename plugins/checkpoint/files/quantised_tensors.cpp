#include "files/quantised_tensors.hpp"

#include <nlohmann/json.hpp>

#include "weights/conversions.hpp"

namespace gs::checkpoint {
namespace {

ByteReader BytesOf(const StoredTensor& tensor) {
  return [file = tensor.file, start = tensor.offset](size_t offset, std::span<std::byte> out) {
    file->read(start + offset, out);
  };
}

StoredTensor TakeScales(StoredTensors& tensors, const std::string& name, const Shape& shape) {
  auto found = tensors.extract(name);
  Require(!found.empty(), "its scales, '", name, "', are missing");
  Require(found.mapped().shape == shape, "its scales have shape ", ShapeText(found.mapped().shape),
          ", not ", ShapeText(shape));
  return std::move(found.mapped());
}

void JoinMxfp4(StoredTensors& tensors, const std::string& name) {
  constexpr int64_t kBytesOfBlock = 16;
  StoredTensor codes = std::move(tensors.extract(name + "_blocks").mapped());
  Require(codes.type == "U8" && codes.shape.size() > 2 && codes.shape.back() == kBytesOfBlock,
          "its blocks are ", codes.type, ' ', ShapeText(codes.shape), ", not runs of 16 bytes");
  Require(codes.bytes > 0, "it is empty");
  codes.shape.pop_back();
  const StoredTensor scales = TakeScales(tensors, name + "_scales", codes.shape);
  Require(scales.type == "U8", "its scales are ", scales.type, ", not U8");
  codes.shape.back() *= 2 * kBytesOfBlock;
  codes.decoded = FromMxfp4(codes.shape, name, BytesOf(codes), BytesOf(scales));
  codes.format = codes.decoded->format();
  AddTensor(tensors, name, std::move(codes));
}

void JoinFp8(StoredTensors& tensors, const std::string& name, const Shape& tile) {
  StoredTensor& codes = tensors.at(name);
  Shape tiles = codes.shape;
  Require(tiles.size() > 1 && codes.bytes > 0, "it is FP8, but no matrix");
  tiles.end()[-2] = (tiles.end()[-2] + tile[0] - 1) / tile[0];
  tiles.end()[-1] = (tiles.end()[-1] + tile[1] - 1) / tile[1];
  const std::string scales = name + "_scale_inv";
  codes.decoded = FromFp8(codes.shape, StrCat(name, ShapeText(tile)), BytesOf(codes),
                          WeightOf(scales, TakeScales(tensors, scales, tiles)), tile);
  codes.format = codes.decoded->format();
}

Shape Fp8Tile(const Json& config) {
  const Json& sizes = MemberOf(MemberOf(config, "quantization_config"), "weight_block_size");
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size > 0 && size < INT32_MAX;
  };
  RequireSupport(sizes.is_array() && sizes.size() == 2 && is_size(sizes[0]) && is_size(sizes[1]),
                 "config.json: FP8 is supported only with a weight_block_size of two sizes");
  return sizes.get<Shape>();
}

}  // namespace

std::string QuantisationMethod(const Json& config) {
  // As MLX writes it.
  RequireSupport(MemberOf(config, "quantization").is_null(),
                 "config.json: the key quantization is not supported");
  const Json& settings = MemberOf(config, "quantization_config");
  if (settings.is_null()) return "";
  const Json& method = MemberOf(settings, "quant_method");
  RequireSupport(method == "fp8" || method == "mxfp4",
                 "config.json: quantization_config has the quant_method ", method.dump(),
                 ", which is not supported; take the float checkpoint, or a GGUF file");
  return method.get<std::string>();
}

void JoinQuantisedTensors(const Json& config, StoredTensors& tensors) {
  constexpr std::string_view kBlocks = "_blocks";
  const std::string method = QuantisationMethod(config);
  const Shape tile = method == "fp8" ? Fp8Tile(config) : Shape();
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (method == "fp8" && tensor.type == "F8_E4M3" && !name.ends_with("_scale_inv")) {
      names.push_back(name);
    } else if (method == "mxfp4" && name.ends_with(kBlocks)) {
      names.push_back(name.substr(0, name.size() - kBlocks.size()));
    }
  }
  for (const std::string& name : names) {
    WithContext([&] { tile.empty() ? JoinMxfp4(tensors, name) : JoinFp8(tensors, name, tile); },
                "tensor '", name, "'");
  }
}

}  // namespace gs::checkpoint
