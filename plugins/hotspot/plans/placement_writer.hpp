// Writes a placement as a server loads it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"
#include "gearshift/placement_policy.h"

namespace gs::hotspot {

struct OutputFormat {
  std::string_view name;
  std::string (*text)(const Placement& placement, size_t experts);
  std::string (*usage)(const Placement& placement, size_t experts);  // How a server is given it.
  gs_dispatch_rule dispatch;
  bool takes_duplicates;  // An expert twice on a rank.
  bool has_shared_ranks;
  bool has_draft_row;
  bool needs_draft_row;  // If the server predicts several tokens.
  bool needs_json_name;
  bool numbers_model_layers;  // Dense layers count. Without a numbering it assumes there are none.

  // mindie, vllm-ascend, sglang or trtllm.
  static const OutputFormat& Named(std::string_view name);

  // What a server might take otherwise than the placement means it.
  std::vector<std::string> Caveats(const Placement& placement, const std::string& path) const;
};

}  // namespace gs::hotspot
