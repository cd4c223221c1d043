#include "experts/digest.hpp"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <set>
#include <system_error>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "onnx_subset.pb.h"

namespace gs::distributed {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr size_t kDigestPieceBytes = size_t{256} << 10;

// The fields that lead from a model to a tensor's external_data.
constexpr std::array<int, 3> kThroughInitializers{onnx::Model::kGraphFieldNumber,
                                                  onnx::Graph::kInitializerFieldNumber,
                                                  onnx::Tensor::kExternalDataFieldNumber};
constexpr std::array<int, 5> kThroughAttributes{
    onnx::Model::kGraphFieldNumber, onnx::Graph::kNodeFieldNumber,
    onnx::Node::kAttributeFieldNumber, onnx::Attribute::kTFieldNumber,
    onnx::Tensor::kExternalDataFieldNumber};

struct StreamCloser {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

std::unique_ptr<std::FILE, StreamCloser> OpenStream(const std::string& path) {
  std::unique_ptr<std::FILE, StreamCloser> stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) Fail(GS_IO_ERROR, path, ": ", std::generic_category().message(errno));
  return stream;
}

// Seeks past every field that is not on the route, such as a tensor's elements.
void CollectLocations(CodedInputStream& in, std::span<const int> route,
                      std::set<std::string>& locations) {
  if (route.empty()) {
    onnx::KeyValue entry;
    if (entry.ParseFromCodedStream(&in) && entry.key() == "location") {
      locations.insert(entry.value());
    }
    return;
  }
  const uint32_t wanted =
      WireFormatLite::MakeTag(route.front(), WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  for (uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
    if (tag == wanted) {
      const CodedInputStream::Limit outer = in.ReadLengthAndPushLimit();
      CollectLocations(in, route.subspan(1), locations);
      in.PopLimit(outer);
    } else if (!WireFormatLite::SkipField(&in, tag)) {
      return;
    }
  }
}

// The model's file, and then those of its external data.
std::vector<std::string> FilesOfModel(const std::filesystem::path& model) {
  std::set<std::string> locations;
  for (const std::span<const int> route :
       std::array<std::span<const int>, 2>{kThroughInitializers, kThroughAttributes}) {
    const auto stream = OpenStream(model);
    google::protobuf::io::FileInputStream file(fileno(stream.get()));
    CodedInputStream in(&file);
    CollectLocations(in, route, locations);
  }
  std::vector<std::string> files{model};
  for (const std::filesystem::path location : locations) {
    // Import refuses any other, so only a tensor that is never used can name it.
    const std::filesystem::path file = model.parent_path() / location;
    if (location.is_relative() && std::ranges::count(location, "..") == 0 &&
        std::filesystem::is_regular_file(file)) {
      files.push_back(file);
    }
  }
  return files;
}

std::string DigestText(XXH64_hash_t hash) { return fmt::format("digest {:016x}", hash); }

}  // namespace

std::string DigestOfBytes(std::span<const std::byte> bytes) {
  return DigestText(XXH3_64bits(bytes.data(), bytes.size()));
}

std::string DigestOfModel(const std::string& path) {
  if (std::filesystem::is_directory(path) || path.ends_with(".gguf")) return "a checkpoint";
  std::vector<std::byte> piece(kDigestPieceBytes);
  XXH64_hash_t hash = 0;
  for (const std::string& file : FilesOfModel(path)) {
    const auto stream = OpenStream(file);
    while (std::feof(stream.get()) == 0) {
      const size_t bytes = std::fread(piece.data(), 1, piece.size(), stream.get());
      if (std::ferror(stream.get()) != 0) Fail(GS_IO_ERROR, file, ": it cannot be read");
      hash = XXH3_64bits_withSeed(piece.data(), bytes, hash);
    }
  }
  return DigestText(hash);
}

}  // namespace gs::distributed
