#include "plans/output_path.hpp"

#include <filesystem>

#include "dumps/placement_file.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

bool LiesInFolder(const std::string& path, const std::string& folder) {
  std::error_code ignored;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, ignored);
  for (auto above = real.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (std::filesystem::equivalent(above, folder, ignored)) return true;
  }
  return false;
}

// Inside a dump, a plan may take a new name or that of an earlier plan. MindIE's name for the
// placement in force would change what the dump's columns mean.
bool WouldChangeDump(const std::string& output) {
  if (output.ends_with("_global_deployment.json")) return true;
  return IsFile(output) && OwnedStatus(Guard([&] { ReadPlacementFile(output); })) != nullptr;
}

}  // namespace

void RequireHarmlessOutput(const std::string& output, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  Require(!output.ends_with('/') && (IsFile(output) || !std::filesystem::exists(output, ignored)),
          output, ": --output must name a regular file");
  for (const std::string& input : inputs) {
    Require(!std::filesystem::equivalent(output, input, ignored), output,
            ": --output would replace an input");
    Require(!LiesInFolder(output, input) || !WouldChangeDump(output), output,
            ": --output would change the input ", input, "; write the plan elsewhere");
  }
}

}  // namespace gs::hotspot
