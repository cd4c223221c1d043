#include "onnx/external_path.hpp"

#include <algorithm>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::lowering {
namespace {

namespace fs = std::filesystem;

bool IsInside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path Resolved(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(path, error);
  if (error) Fail(GS_IO_ERROR, "cannot open the file: ", error.message());
  return target;
}

// In Hugging Face's cache, HUB/KIND--NAME/snapshots/REVISION holds only links. They end in the
// repository's blobs, or in the blobs that all repositories share.
std::vector<fs::path> HubStoresOf(fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    const std::string name = repository.filename();
    const bool is_repository = name.starts_with("models--") || name.starts_with("datasets--") ||
                               name.starts_with("spaces--");
    if (folder.filename() != "snapshots" || !is_repository) continue;
    const fs::path shared = repository.parent_path() / "blobs";
    if (!IsFile(shared / ".huggingface-shared-blobs")) return {};
    return {repository / "blobs", shared};
  }
  return {};
}

}  // namespace

fs::path ExternalPath(const fs::path& model, const fs::path& location) {
  Require(location.is_relative() && std::ranges::count(location, "..") == 0,
          "it must lie in the model's folder");
  const fs::path folder = Resolved(model.parent_path());
  const fs::path real_model = Resolved(model);
  const fs::path target = Resolved(folder / location);

  const auto share_a_hub = [&] {
    const std::vector<fs::path> stores = HubStoresOf(folder);
    const auto is_stored = [&](const fs::path& file) {
      return std::ranges::any_of(stores, [&](const auto& store) { return IsInside(file, store); });
    };
    return is_stored(real_model) && is_stored(target);
  };
  // A download cache links a model and its data into one store, so that folder is allowed too.
  Require(IsInside(target, folder) || IsInside(target, real_model.parent_path()) || share_a_hub(),
          "it is a link that leaves the model's folder");
  return model.parent_path() / location;
}

}  // namespace gs::lowering
