// The readers of load that is saved as tensors.
#include "offers.hpp"

#include "dumps/json_file.hpp"
#include "gearshift/io/files.hpp"
#include "tensors/dump_folder.hpp"
#include "tensors/readers.hpp"
#include "tensors/safetensors.hpp"
#include "tensors/trtllm_statistics.hpp"

namespace gs::hotspot {
namespace {

struct TrtllmReader {
  static constexpr const char* kDescription =
      "a folder of TensorRT-LLM statistics (meta_info.json and rank<r>.safetensors)";

  static int32_t Recognize(const LoadSource& source) {
    if (source.is_folder) return RecognizeTensorFolder(source.path, /*as_trtllm=*/true);
    const bool ours = IsSafetensors(source.head) || (BaseName(source.path) == "meta_info.json" &&
                                                     HeadHasJsonKey(source.head, "num_experts"));
    return ours ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
  }

  static void Read(const LoadSource& source, const LoadSink& sink) {
    if (source.is_folder) {
      return ReadTrtllmStatistics(OnlyTensorDump(source.path, /*as_trtllm=*/true).paths[0],
                                  source.stated, sink);
    }
    const std::string name = BaseName(source.path);
    Require(name == "meta_info.json" || StatisticsRank(name), source.path,
            ": of safetensors files, only TensorRT-LLM's rank<r>.safetensors can be read");
    ReadTrtllmStatistics(FolderOf(source.path), source.stated, sink);
    sink.Warn(source.path, ": this is one file of a dump, so all ranks in its folder were read");
  }
};

}  // namespace

std::vector<gs_offer> TensorOffers() {
  return {OfferLoadReader<TorchReader>("load_reader.torch"),
          OfferLoadReader<NpyReader>("load_reader.npy"),
          OfferLoadReader<TrtllmReader>("load_reader.trtllm")};
}

}  // namespace gs::hotspot
