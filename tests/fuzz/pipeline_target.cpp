// A pipeline and its lock file, checked against the installed steps. No step runs.
#include "fuzz/files.hpp"
#include "fuzz/quiet_host.hpp"

namespace gs::fuzz {
namespace {

void CheckPipeline(std::string_view input) {
  const std::string path = FirstFileOf(input);
  const gs_pipeline_request request{
      .struct_size = sizeof(request), .path = path.c_str(), .flags = GS_PIPELINE_CHECK_ONLY};
  Check(gs_host_run_pipeline(QuietHost(), &request, {}));
}

const Target kPipelineTarget(CheckPipeline);

}  // namespace
}  // namespace gs::fuzz
