#include "plans/output_path.hpp"

#include <filesystem>

#include "gearshift/cpp/error.hpp"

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

}  // namespace

void RequireHarmlessOutput(const std::string& output, const std::vector<std::string>& inputs) {
  if (!output.ends_with("_global_deployment.json")) return;
  for (const std::string& input : inputs) {
    Require(!LiesInFolder(output, input), output, ": --output would change the input ", input,
            "; write the plan elsewhere");
  }
}

}  // namespace gs::hotspot
