// Checkpoints: safetensors with their config and index, GGUF files, and the hub's lists of files.
#include "files/checkpoint.hpp"
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "hub/hub_id.hpp"
#include "hub/listing.hpp"
#include "weights/narrowing.hpp"

namespace gs::fuzz {
namespace {

void ReadAllTensors(const std::string& path) {
  using namespace checkpoint;
  const Checkpoint read(path, OpenPlainFile);
  read.StopIds();
  read.CountParameters();
  for (const std::string& name : read.UnusedTensors()) {
    Attempt([&] {
      const Weight weight = read.Get(name, *read.ShapeOf(name));
      ValuesOf(InEightBits(weight, {MatrixUse::Role::kUp}));
    });
  }
}

void ReadListing(const std::string& text) {
  const std::optional<checkpoint::HubId> id =
      checkpoint::ParseHubId(text.substr(0, text.find('\n')));
  checkpoint::Listing listing;
  checkpoint::AddPage(text.substr(text.find('\n') + 1), listing);
  if (checkpoint::GgufFiles(listing, id ? id->file : "").empty()) checkpoint::SmallFiles(listing);
}

void ReadCheckpoint(std::string_view input) {
  if (input.starts_with("GGUF")) {
    ReadAllTensors(WriteFiles({{"a.gguf", input}}) + "/a.gguf");
  } else if (const std::vector<InputFile> files = FilesOf(input); !files.empty()) {
    ReadAllTensors(WriteFiles(files));
  } else {
    ReadListing(std::string(input));
  }
}

const Target kCheckpointTarget(ReadCheckpoint);

}  // namespace
}  // namespace gs::fuzz
