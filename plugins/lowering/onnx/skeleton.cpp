#include "onnx/skeleton.hpp"

#include <string_view>

#include "gearshift/cpp/options.hpp"

namespace gs {

GS_CONTRACT(gs_model_reader, read, recognize, read);
GS_CONTRACT(gs_produced_data, release, identity, read, release);

}  // namespace gs

namespace gs::lowering {
namespace {

struct SkeletonSink : gs_skeleton_sink {
  SkeletonSink()
      : gs_skeleton_sink{sizeof(gs_skeleton_sink), SetModel, AddFile, LendFile, AddData} {}

  static gs_status* SetModel(gs_skeleton_sink* sink, const void* onnx, size_t bytes) {
    return Guard([&] {
      std::vector<std::byte>& kept = static_cast<SkeletonSink*>(sink)->skeleton.onnx;
      Require(onnx != nullptr && bytes > 0, "the skeleton is empty");
      Require(kept.empty(), "the skeleton is set twice");
      kept.assign(static_cast<const std::byte*>(onnx), static_cast<const std::byte*>(onnx) + bytes);
    });
  }

  static gs_status* AddFile(gs_skeleton_sink* sink, const char* location, const char* path) {
    return Guard([&] {
      Require(location != nullptr && path != nullptr, "a file needs a location and a path");
      WithRoomFor(sink, location).files.emplace(location, path);
    });
  }

  static gs_status* LendFile(gs_skeleton_sink* sink, const char* path, const gs_source_file** out) {
    return Guard([&] {
      Require(path != nullptr, "a file needs a path");
      *out = &static_cast<SkeletonSink*>(sink)->skeleton.provenance->files.emplace_back(path);
    });
  }

  static gs_status* AddData(gs_skeleton_sink* sink, const char* location,
                            const gs_produced_data* given) {
    return Guard([&] {
      Require(location != nullptr, "produced data needs a location");
      const gs_produced_data data = ReadStruct(given);
      Skeleton& kept = WithRoomFor(sink, location);
      kept.provenance->identities += StrCat(location, '\0', DigestOf(data.identity));
      kept.produced.emplace(location, std::make_shared<ProducedData>(data, kept.provenance));
    });
  }

  static Skeleton& WithRoomFor(gs_skeleton_sink* sink, const char* location) {
    Skeleton& kept = static_cast<SkeletonSink*>(sink)->skeleton;
    Require(!kept.files.contains(location) && !kept.produced.contains(location), "the location '",
            location, "' is added twice");
    return kept;
  }

  Skeleton skeleton;
};

struct NamedReader {
  std::string name;
  Feature<gs_model_reader> feature;
};

std::vector<NamedReader> ReadersThatRecognize(Host host, const char* path) {
  std::vector<NamedReader> readers;
  for (const std::string& name : host.FeatureNames(GS_MODEL_SOURCE_ID)) {
    try {
      const auto feature = host.Acquire<gs_model_reader>(name, nullptr, GS_MODEL_SOURCE_ID);
      if (feature->recognize(feature.self, path) != 0) readers.push_back({name, feature});
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, "the model source ", name, " is left out: ", error.what());
    }
  }
  return readers;
}

}  // namespace

std::optional<Skeleton> ReadSkeleton(Host host, const gs_model_source& source, gs_options options) {
  // An ONNX model need not wait for other plugins to load.
  if (source.content != nullptr || std::string_view(source.path).ends_with(".onnx")) {
    return std::nullopt;
  }
  const std::vector<NamedReader> readers = ReadersThatRecognize(host, source.path);
  if (readers.empty()) return std::nullopt;
  const NamedReader& reader = readers.front();
  Require(readers.size() == 1, "both ", reader.name, " and ", readers.back().name,
          " recognise it; remove one: `gearshift plugins list` shows their files");

  SkeletonSink sink;
  sink.skeleton.provenance->reader = reader.feature->read;
  sink.skeleton.provenance->thread_limit = OptionalNumber<size_t>(options, "threads").value_or(1);
  Check(reader.feature->read(reader.feature.self, source.path, options, &sink));
  Require(!sink.skeleton.onnx.empty(), reader.name, " gives no skeleton for it");
  return std::move(sink.skeleton);
}

}  // namespace gs::lowering
