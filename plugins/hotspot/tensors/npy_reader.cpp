// An array that NumPy saved, alone or in an archive.
#include "arrays/torch_file.hpp"
#include "dumps/bare_numbers.hpp"
#include "dumps/fields.hpp"
#include "dumps/routes.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"
#include "tensors/readers.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kNpySuffix = ".npy";

void SendArrayOfArchive(const LoadSource& source, const LoadSink& sink) {
  const ZipArchive archive(source.path);
  std::vector<std::string> names;
  for (const std::string& entry : archive.Names()) {
    if (entry.ends_with(kNpySuffix)) names.emplace_back(entry, 0, entry.size() - kNpySuffix.size());
  }
  const std::string name = ChooseField(names, source.stated.field, "array");
  const HostTensor array = DecodeNpy(archive.ReadWhole(StrCat(name, kNpySuffix), kMaxNpyBytes));
  SendBareNumbers(BareWindowsOf(array), WithContentsOfName(source, name), sink);
}

}  // namespace

int32_t NpyReader::Recognize(const LoadSource& source) {
  constexpr size_t kFirstNameReach = 256;
  const bool is_npz = IsZip(source.head) && !IsTorchFile(source.head) &&
                      source.head.substr(0, kFirstNameReach).find(kNpySuffix) != std::string::npos;
  return is_npz || IsNpy(source.head) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void NpyReader::Read(const LoadSource& source, const LoadSink& sink) {
  Require(!source.is_folder, source.path, ": this is a folder; give one .npy or .npz file");
  if (IsZip(source.head)) {
    return WithContext([&] { SendArrayOfArchive(source, sink); }, source.path);
  }
  const std::string file = ReadFile(source.path, kMaxNpyBytes);
  WithContext([&] { SendBareNumbers(BareWindowsOf(DecodeNpy(file)), source, sink); }, source.path);
}

}  // namespace gs::hotspot
