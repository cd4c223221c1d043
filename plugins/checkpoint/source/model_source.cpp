// Hands a checkpoint's graph to lowering, and its weights as they are asked for.
#include <algorithm>

#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/parallel_for.hpp"
#include "source/features.hpp"
#include "source/locate.hpp"
#include "source/open.hpp"

namespace gs::checkpoint {
namespace {

class Production {
 public:
  Production(Weight weight, size_t threads) : weight_(std::move(weight)), threads_(threads) {}

  void Read(size_t offset, std::span<std::byte> out) {
    constexpr size_t kPieceBytes = size_t{4} << 20;  // Whoever reads in pieces has threads itself.
    out.size() <= kPieceBytes ? weight_->Read(offset, out) : ReadInShares(offset, out);
    served_bytes_ += out.size();
    if (served_bytes_ >= weight_->bytes()) DropKeptMatrices();
  }

 private:
  // Shares end where rows do, so that no row is made twice.
  void ReadInShares(size_t offset, std::span<std::byte> out) const {
    constexpr size_t kShareBytes = size_t{512} << 10;
    const size_t share = (kShareBytes / weight_->row_bytes() + 1) * weight_->row_bytes();
    const size_t start = offset - offset % weight_->row_bytes();
    const size_t end = offset + out.size();
    ParallelFor((end - start + share - 1) / share, threads_, [&](size_t i) {
      const size_t first = std::max(offset, start + i * share);
      weight_->Read(first,
                    out.subspan(first - offset, std::min(end, start + (i + 1) * share) - first));
    });
  }

  Weight weight_;
  size_t threads_;
  std::atomic<size_t> served_bytes_ = 0;
};

void AddWeight(gs_skeleton_sink* sink, const std::string& location, const Weight& weight,
               size_t threads) {
  auto owned = std::make_unique<Production>(weight, threads);
  const gs_produced_data data{
      .struct_size = sizeof data,
      .bytes = weight->bytes(),
      .identity = weight->identity().c_str(),
      .context = owned.get(),
      .read =
          [](void* context, size_t offset, size_t bytes, void* out) {
            return Guard([&] {
              static_cast<Production*>(context)->Read(offset,
                                                      {static_cast<std::byte*>(out), bytes});
            });
          },
      .release = [](void* context) { delete static_cast<Production*>(context); }};
  Check(sink->add_data(sink, location.c_str(), &data));
  std::ignore = owned.release();
}

FilePtr OpenThrough(gs_skeleton_sink* sink, const std::string& path) {
  const gs_source_file* file = nullptr;
  Check(sink->open_file(sink, path.c_str(), &file));
  const auto read = [file](size_t offset, std::span<std::byte> out) {
    Check(file->read(file, offset, out.size(), out.data()));
  };
  return std::make_shared<InputFile>(InputFile{path, file->bytes, read});
}

void ReadModel(Host host, const char* model, gs_options given, gs_skeleton_sink* sink) {
  const SourceOptions options = ReadSourceOptions(host, given);
  const std::string path = Locate(host, model, !options.has_random_weights);
  const BuiltGraph graph = OpenAsGraph(
      host, path, [sink](const std::string& file) { return OpenThrough(sink, file); }, options);
  Check(sink->set_model(sink, graph.onnx.data(), graph.onnx.size()));

  const size_t threads = OptionalNumber<size_t>(given, "threads").value_or(1);
  for (size_t i = 0; i < graph.weights.size(); ++i) {
    AddWeight(sink, StrCat(i), graph.weights[i], threads);
  }
}

}  // namespace

const gs_model_reader kModelSource = {
    .struct_size = sizeof(gs_model_reader),
    .recognize = [](void*, const char* path) -> int32_t {
      return LooksLikeCheckpoint(path) ? 1 : 0;
    },
    .read =
        [](void* self, const char* path, gs_options options, gs_skeleton_sink* sink) {
          return Guard([&] { ReadModel(Host::FromSelf(self), path, options, sink); });
        },
};

}  // namespace gs::checkpoint
