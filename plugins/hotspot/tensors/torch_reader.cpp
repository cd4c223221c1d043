// What torch.save wrote: the files of SGLang's recorder, and tensors that people save themselves.
#include <algorithm>

#include "arrays/torch_file.hpp"
#include "dumps/bare_numbers.hpp"
#include "dumps/column_names.hpp"
#include "dumps/fields.hpp"
#include "dumps/placement_formats.hpp"
#include "dumps/routes.hpp"
#include "tensors/dump_folder.hpp"
#include "tensors/readers.hpp"
#include "tensors/sglang_passes.hpp"

namespace gs::hotspot {
namespace {

void SendRecorderCounts(const ExpertWindows& steps, const std::string& path, const LoadSink& sink) {
  const size_t used = StreamExpertLoad(steps, sink);
  if (used > 1 && used == steps.count) {
    sink.Warn(path, ": all ", used, " steps of the recorder's buffer are used. If this ring has ",
              "wrapped, earlier steps are lost and the windows are not in the order of time");
  }
}

// Empty for a file of one tensor.
std::string KeyOfLoad(const Pickle& pickle, const std::string& field) {
  const PickleValue root = pickle.root();
  if (TorchFile::IsTensor(root)) return "";
  if (field.empty() && pickle.Find(root, kSglangCountsKey)) return std::string(kSglangCountsKey);
  std::vector<std::string> names;
  const std::span<const PickleValue> items =
      root.kind == PickleValue::kDict ? pickle.Items(root) : std::span<const PickleValue>();
  for (size_t i = 0; i < std::min(items.size(), 2 * kMaxSearchedDictKeys); i += 2) {
    if (items[i].kind == PickleValue::kText && TorchFile::IsTensor(items[i + 1])) {
      names.emplace_back(pickle.Text(items[i], "a key").substr(0, kMaxFieldBytes));
    }
  }
  std::erase(names, kSglangMapKey);
  Require(!names.empty() || !pickle.Find(root, kSglangMapKey), kPlacementWithoutRanks);
  // Any model's weights are a dict of tensors too.
  const auto suggests_load = [](const std::string& name) {
    return IsCountName(name) || std::ranges::count(kVllmRouteNames, name) > 0;
  };
  Require(!field.empty() || std::ranges::any_of(names, suggests_load),
          "it holds neither one tensor nor a dict with '", kSglangCountsKey, "' or 'records'",
          names.empty() ? "" : ". If one of these is the load, name it with --field: ",
          ListOfFields(names));
  return ChooseField(names, field, "tensor");
}

// False if the file holds one rank's passes instead.
bool SendTorchCounts(const LoadSource& source, const LoadSink& sink) {
  TorchFile file(source.path);
  const Pickle pickle = file.ReadPickle();
  if (IsPassRecording(pickle)) return false;
  const std::string key = KeyOfLoad(pickle, source.stated.field);
  const PickleValue value = pickle.Find(pickle.root(), key).value_or(pickle.root());
  TorchTensor tensor =
      WithContext([&] { return file.Tensor(pickle, value); }, key.empty() ? "the tensor" : key);
  if (key == kSglangCountsKey) {
    SendRecorderCounts(file.Windows(tensor), source.path, sink);
  } else {
    tensor.layout.may_be_ids = true;
    SendBareNumbers(file.Windows(tensor), WithContentsOfName(source, key), sink);
  }
  return true;
}

void ReadTorchFile(const LoadSource& source, const LoadSink& sink) {
  if (!WithContext([&] { return SendTorchCounts(source, sink); }, source.path)) {
    ReadPassRecordingOf(source.path, PassFilesBeside(source.path), sink);
  }
}

}  // namespace

int32_t TorchReader::Recognize(const LoadSource& source) {
  if (source.is_folder) return RecognizeTensorFolder(source.path, /*as_trtllm=*/false);
  if (IsTorchFile(source.head) || IsLegacyTorchFile(source.head)) return GS_RECOGNIZED;
  return IsZip(source.head) ? GS_RECOGNIZED_AS_LAST_RESORT : GS_NOT_RECOGNIZED;
}

void TorchReader::Read(const LoadSource& source, const LoadSink& sink) {
  RequireSupport(!IsLegacyTorchFile(source.head), source.path,
                 ": this is the format of PyTorch before 1.6. Save it again with a later one: "
                 "torch.save(torch.load(OLD, weights_only=True), NEW)");
  if (!source.is_folder) return ReadTorchFile(source, sink);
  const TensorDump dump = OnlyTensorDump(source.path, /*as_trtllm=*/false);
  if (dump.kind == TensorDump::Kind::kSglangPasses) return ReadPassRecordings(dump.paths, sink);
  ReadTorchFile({.path = dump.paths.front(), .stated = source.stated}, sink);
}

}  // namespace gs::hotspot
