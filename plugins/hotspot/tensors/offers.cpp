// The readers of load that is saved as tensors.
#include "offers.hpp"

#include <algorithm>

#include "dumps/bare_numbers.hpp"
#include "dumps/folder_search.hpp"
#include "dumps/json_file.hpp"
#include "dumps/text.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"
#include "tensors/dump_folder.hpp"
#include "tensors/safetensors.hpp"
#include "tensors/sglang_passes.hpp"
#include "tensors/torch_file.hpp"
#include "tensors/trtllm_statistics.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMaxNpyLoadBytes = size_t{512} << 20;

// A folder of several dumps is claimed above all, so that it is refused before another reader takes
// one part of it for the whole. One reader does so, since a tie would hide its list of the dumps.
int32_t RecognizeTensorFolder(const std::string& folder, bool as_trtllm) {
  const std::vector<TensorDump> dumps = FindTensorDumps(folder);
  if (dumps.size() > 1) return as_trtllm ? GS_NOT_RECOGNIZED : GS_RECOGNIZED + 1;
  const bool ours = !dumps.empty() && (dumps[0].kind == TensorDump::Kind::kTrtllm) == as_trtllm;
  return ours ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

class TorchReader {
 public:
  static constexpr const char* kDescription =
      "a .pt file of SGLang's recorder or a folder of them, or a .pt tensor of layers by experts";

  static int32_t Recognize(const LoadSource& source) {
    if (source.is_folder) return RecognizeTensorFolder(source.path, false);
    if (IsTorchFile(source.head) || IsLegacyTorchFile(source.head)) return GS_RECOGNIZED;
    return IsZip(source.head) ? GS_RECOGNIZED_AS_LAST_RESORT : GS_NOT_RECOGNIZED;
  }

  static void Read(const LoadSource& source, const LoadSink& sink) {
    RequireSupport(!IsLegacyTorchFile(source.head), source.path,
                   ": this is the format of PyTorch before 1.6. Save it again with a later one: "
                   "torch.save(torch.load(OLD, weights_only=True), NEW)");
    if (!source.is_folder) return ReadOneFile(source, sink);
    const TensorDump dump = OnlyTensorDump(source.path);
    if (dump.kind == TensorDump::Kind::kSglangPasses) return ReadPassRecordings(dump.paths, sink);
    ReadOneFile({.path = dump.paths.front(), .stated = source.stated}, sink);
  }

 private:
  static constexpr std::string_view kCountsKey = "logical_count";

  static void ReadOneFile(const LoadSource& source, const LoadSink& sink) {
    if (!WithContext([&] { return SendCounts(source, sink); }, source.path)) {
      ReadPassRecordingOf(source.path, PassFilesBeside(source.path), sink);
    }
  }

  // False if the file holds one rank's passes instead.
  static bool SendCounts(const LoadSource& source, const LoadSink& sink) {
    const std::string& path = source.path;
    TorchFile file(path);
    const Pickle pickle = file.ReadPickle();
    if (IsPassRecording(pickle)) return false;
    const std::optional<PickleValue> recorded = pickle.Find(pickle.root(), kCountsKey);
    Require(recorded || TorchFile::IsTensor(pickle.root()),
            "it holds neither one tensor nor a dict with '", kCountsKey, "' or 'records'");

    const TorchTensor tensor =
        WithContext([&] { return file.Tensor(pickle, recorded.value_or(pickle.root())); },
                    recorded ? kCountsKey : "the tensor");
    const CountTensor& layout = tensor.layout;
    const auto for_each = [&](const MatrixVisitor& visit) { file.ForEachMatrix(tensor, visit); };
    if (!recorded) {
      SendBareNumbers(layout.Windows(for_each), source, sink);
      return true;
    }
    const size_t used = StreamExpertLoad(layout.Windows(for_each), sink);
    if (used > 1 && used == layout.windows.size) {
      sink.Warn(path, ": all ", used, " steps of the recorder's buffer are used. If this ring has ",
                "wrapped, earlier steps are lost and the windows are not in the order of time");
    }
    return true;
  }
};

struct NpyReader {
  static constexpr const char* kDescription = "a NumPy array of layers by experts, in .npy or .npz";

  static int32_t Recognize(const LoadSource& source) {
    constexpr size_t kFirstNameReach = 256;
    const bool is_npz = IsZip(source.head) && !IsTorchFile(source.head) &&
                        source.head.substr(0, kFirstNameReach).find(".npy") != std::string::npos;
    return is_npz || source.head.starts_with("\x93NUMPY") ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
  }

  static void Read(const LoadSource& source, const LoadSink& sink) {
    const std::string contents =
        IsZip(source.head) ? WithContext([&] { return OnlyArray(source.path); }, source.path)
                           : ReadFile(source.path, kMaxNpyLoadBytes);
    WithContext([&] { Send(DecodeNpy(contents), source, sink); }, source.path);
  }

  static std::string OnlyArray(const std::string& path) {
    const ZipArchive archive(path);
    const std::vector<std::string> names = archive.Names();
    Require(!names.empty(), "it holds no array");
    Require(names.size() == 1, "it holds ", names.size(), " arrays, from ", Excerpt(names.front()),
            " to ", Excerpt(names.back()), "; save the one with the load alone");
    return archive.ReadWhole(names.front(), kMaxNpyLoadBytes);
  }

  static void Send(const HostTensor& array, const LoadSource& source, const LoadSink& sink) {
    const CountTensor layout = CountTensor::From(array.type, array.shape);
    const auto for_each = [&](const MatrixVisitor& visit) {
      layout.ForEachMatrix(array.bytes.data(), visit);
    };
    SendBareNumbers(layout.Windows(for_each), source, sink);
  }
};

struct TrtllmReader {
  static constexpr const char* kDescription =
      "a folder of TensorRT-LLM statistics (meta_info.json and rank<r>.safetensors)";

  static int32_t Recognize(const LoadSource& source) {
    if (source.is_folder) return RecognizeTensorFolder(source.path, true);
    const bool ours = IsSafetensors(source.head) || (BaseName(source.path) == "meta_info.json" &&
                                                     HeadHasJsonKey(source.head, "num_experts"));
    return ours ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
  }

  static void Read(const LoadSource& source, const LoadSink& sink) {
    if (source.is_folder) {
      return ReadTrtllmStatistics(OnlyTensorDump(source.path).paths[0], source.stated, sink);
    }
    Require(!IsSafetensors(source.head) || StatisticsRank(BaseName(source.path)), source.path,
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
