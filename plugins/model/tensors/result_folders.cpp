#include "tensors/result_folders.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <sstream>

#include "gearshift/io/files.hpp"
#include "tensors/item_file.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::model {
namespace {

std::string OutputName(size_t index, bool holds_items = false) {
  return StrCat("output_", index, holds_items ? ".pb" : ".npy");
}

// Only for the names that a run of this model could have left.
std::optional<size_t> OutputIndex(const std::string& name, Ports ports) {
  size_t index = 0;
  std::istringstream(name.substr(name.find('_') + 1)) >> index;
  const bool holds_items = index < ports.size() && PortHas(*ports[index], kPortHoldsItems);
  return name == OutputName(index, holds_items) ? std::optional(index) : std::nullopt;
}

// Each folder's own name. A later namesake becomes NAME-2, NAME-3, ..., skipping names in use.
std::vector<std::string> ResultNames(const std::vector<DataFolder>& requests) {
  std::vector<std::string> names(requests.size());
  std::ranges::transform(requests, names.begin(), BaseName, &DataFolder::path);
  std::set<std::string> taken(names.begin(), names.end());
  std::set<std::string> seen;
  for (std::string& name : names) {
    if (seen.insert(name).second) continue;
    int suffix = 2;
    while (!taken.insert(StrCat(name, '-', suffix)).second) ++suffix;
    name += StrCat('-', suffix);
  }
  return names;
}

}  // namespace

std::vector<std::string> ResultFolders(const std::string& output, Ports ports,
                                       const std::vector<DataFolder>& requests) {
  std::error_code absent;
  std::set<std::string> request_folders;
  for (const DataFolder& request : requests) {
    request_folders.insert(std::filesystem::canonical(request.path(), absent));
  }
  const auto is_other_tensor = [&](const std::string& name) {
    return IsTensorFileName(name) && !OutputIndex(name, ports);
  };
  std::vector<std::string> folders = ResultNames(requests);
  for (std::string& folder : folders) {
    folder = StrCat(output, '/', folder);
    if (!std::filesystem::is_directory(folder, absent)) continue;
    Require(!request_folders.contains(std::filesystem::canonical(folder, absent)) &&
                std::ranges::none_of(ListFolder(folder), is_other_tensor),
            folder, ": --output would write into a request, in place of its expected outputs; ",
            "choose another path");
  }
  return folders;
}

void WriteOutputs(const std::string& folder, Ports ports, const std::vector<HostTensor>& outputs) {
  MakeFolder(folder);
  for (const std::string& name : ListFolder(folder)) {
    const std::optional<size_t> index = OutputIndex(name, ports);
    if (!index || *index < outputs.size()) continue;
    std::error_code error;
    std::filesystem::remove(StrCat(folder, '/', name), error);
    if (error) {
      Fail(GS_IO_ERROR, folder, '/', name, ": cannot remove an earlier output: ", error.message());
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool holds_items = PortHas(*ports[i], kPortHoldsItems);
    const std::string path = StrCat(folder, '/', OutputName(i, holds_items));
    holds_items ? WriteItemFile(path, *ports[i], outputs[i].view())
                : WriteNpyFile(path, outputs[i].view());
  }
}

}  // namespace gs::model
