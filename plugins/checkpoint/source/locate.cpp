#include "source/locate.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "files/gguf_names.hpp"
#include "gearshift/io/files.hpp"
#include "hub/pull.hpp"
#include "source/open.hpp"

namespace gs::checkpoint {
namespace {

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool OpensAsGguf(const std::string& path) {
  std::string start(4, '\0');
  return IsFile(path) && std::ifstream(path).read(start.data(), 4) && start == "GGUF";
}

std::vector<std::string> GgufModelsIn(const std::string& folder) {
  return GgufModelsAmong(ListFolder(folder));
}

// Its config.json is often enough to tell that the weights would be of no use.
void RequireSupported(Host host, const std::string& folder) {
  try {
    OpenAsGraph(host, folder, OpenPlainFile, {.has_random_weights = true});
  } catch (const Error& error) {
    if (error.code() == GS_UNSUPPORTED) throw;
  }
}

}  // namespace

bool LooksLikeCheckpoint(const std::string& model) {
  if (model.ends_with(".gguf") || model.ends_with(".safetensors") || OpensAsGguf(model))
    return true;
  if (!IsFolder(model)) return false;
  bool has_gguf = false;
  const OwnedStatus unlisted(Guard([&] { has_gguf = !GgufModelsIn(model).empty(); }));
  return has_gguf || IsFile(model + "/config.json");
}

std::string Locate(Host host, const std::string& model, bool with_weights) {
  if (IsFile(model)) {
    Require(model.ends_with(".gguf") || OpensAsGguf(model), "it is not a GGUF file; for other ",
            "checkpoints, give the folder that holds config.json");
    return GgufShards(model).front();
  }
  if (IsFolder(model)) {
    std::string folder = WithoutTrailingSlashes(model);
    const std::vector<std::string> files = GgufModelsIn(folder);
    if (files.empty() || IsFile(folder + "/config.json")) return folder;
    return StrCat(folder, '/', ChooseGguf(files, "", "give the path of one"));
  }
  const std::optional<HubId> id = ParseHubId(model);
  // The path of a GGUF file that is missing should not be sent to a server.
  if (!id || id->repository.ends_with(".gguf")) {
    Fail(GS_NOT_FOUND, "there is no such file or folder, and it is not a hub id like OWNER/NAME");
  }
  return Pull(host, *id, with_weights,
              [&](const std::string& folder) { RequireSupported(host, folder); });
}

}  // namespace gs::checkpoint
