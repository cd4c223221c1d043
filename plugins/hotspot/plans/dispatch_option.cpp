#include "plans/dispatch_option.hpp"

#include <algorithm>

#include "plans/placement_writer.hpp"

namespace gs::hotspot {

std::string_view FormatName(const PlacementFile& file) {
  if (file.format == PlacementFile::Format::kSglang) return "sglang";
  return file.format == PlacementFile::Format::kTrtllm ? "trtllm" : "mindie";
}

Dispatch DispatchFor(const StepCall& call, std::string_view format) {
  return {call.Has("dispatch") ? Dispatch::RuleNamed(call.Text("dispatch"))
                               : OutputFormat::Named(format).dispatch,
          std::max<size_t>(call.Integer("nodes"), 1)};
}

}  // namespace gs::hotspot
