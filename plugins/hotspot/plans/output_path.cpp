#include "plans/output_path.hpp"

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/links.hpp"

namespace gs::hotspot {

void RequireHarmlessOutput(const std::string& output, const std::vector<std::string>& inputs) {
  if (!output.ends_with("_global_deployment.json")) return;
  for (const std::string& input : inputs) {
    Require(!LiesIn(output, input), output, ": --output would change the input ", input,
            "; write the plan elsewhere");
  }
}

}  // namespace gs::hotspot
