// Expert load in any format, from telling the format to the filled store.
#include <zip.h>

#include <map>
#include <memory>

#include "dumps/placement_file.hpp"
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "offers.hpp"
#include "store/read_source.hpp"

namespace gs::fuzz {
namespace {

const std::vector<gs_offer>& LinkedReaders() {
  static const std::vector<gs_offer> kReaders = [] {
    std::vector<gs_offer> all;
    for (const auto& part :
         {hotspot::DumpOffers(), hotspot::TensorOffers(), hotspot::TraceOffers()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kReaders;
}

constexpr gs_host kHostOfLinkedReaders{
    .struct_size = sizeof(gs_host),
    .log = [](const gs_host*, gs_log_level, const char*) {},
    .acquire = [](const gs_host* host, const char* name, const char*, const char*,
                  gs_feature* out) -> gs_status* {
      const auto offer =
          std::ranges::find(LinkedReaders(), std::string_view(name), &gs_offer::name);
      *out = {offer->table, const_cast<gs_host*>(host)};
      return nullptr;
    },
    .list_features =
        [](const gs_host*, const char*, void (*visit)(void*, const gs_feature_info*),
           void* context) {
          for (const gs_offer& offer : LinkedReaders()) {
            const gs_feature_info feature{sizeof(feature), offer.name};
            visit(context, &feature);
          }
        },
    .is_cancelled = [](const gs_host*) { return 0; }};

void WriteArchive(const std::string& path, const std::vector<InputFile>& entries) {
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  for (const auto& [name, contents] : entries) {
    zip_source_t* source = zip_source_buffer(archive.get(), contents.data(), contents.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_OVERWRITE);
    if (index < 0) Report(zip_strerror(archive.get()));
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  zip_close(archive.release());
}

// A file called A.pt/B is the entry B of the archive A.pt, so that its CRC is always right.
void ReadLoad(std::string_view input) {
  constexpr std::string_view kInArchive = ".pt/";
  std::vector<InputFile> files;
  std::map<std::string, std::vector<InputFile>> archives;
  for (const InputFile& file : FilesOf(input)) {
    const size_t at = file.name.find(kInArchive);
    if (at == std::string::npos) {
      files.push_back(file);
      continue;
    }
    const size_t slash = at + kInArchive.size() - 1;
    const auto [archive, is_new] = archives.try_emplace(file.name.substr(0, slash));
    if (is_new) files.push_back({archive->first, ""});
    archive->second.push_back({file.name.substr(slash + 1), file.contents});
  }
  const std::string folder = WriteFiles(files);
  for (const auto& [name, entries] : archives) WriteArchive(StrCat(folder, '/', name), entries);

  const Host host(&kHostOfLinkedReaders);
  const hotspot::Choice choice{.label = "fuzz"};
  const StatedFacts stated{.recorded_under = "", .window_tokens = input.size() % 3};
  const std::string first = StrCat(folder, '/', files[0].name);
  Attempt([&] { hotspot::ReadPlacementFile(first); });
  Attempt([&] { hotspot::ReadSource(host, first, choice, stated); });
  if (files.size() > 1) hotspot::ReadSource(host, folder, choice, stated);
}

const Target kLoadTarget(ReadLoad);

}  // namespace
}  // namespace gs::fuzz
