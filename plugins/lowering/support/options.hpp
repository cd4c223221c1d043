// Reads typed values from string options.
#pragma once

#include <string_view>

#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "support/file_image.hpp"

namespace gs::lowering {

inline size_t CountOption(gs_options options, std::string_view name, size_t fallback) {
  return FindNumberOption<size_t>(options, name, 1).value_or(fallback);
}

inline bool SwitchOption(gs_options options, std::string_view name) {
  const std::string_view text = FindOption(options, name);
  if (text == "1" || text == "true") return true;
  Require(text.empty() || text == "0" || text == "false", "option ", name, ": '", text,
          "' is neither 0 nor 1");
  return false;
}

inline FileAccess FileAccessOption(gs_options options) {
  return SwitchOption(options, "map_weights") ? FileAccess::kMap : FileAccess::kCopy;
}

// See docs/graph-manager.md.
struct LoweringOption {
  bool trust_shape_on_out_tensor = false;
  bool always_zero_copy = false;
  bool always_external_allocator = false;
  bool enable_single_stream = false;
};

inline LoweringOption ReadLoweringOption(gs_options options) {
  return {SwitchOption(options, "trust_shape_on_out_tensor"),
          SwitchOption(options, "always_zero_copy"),
          SwitchOption(options, "always_external_allocator"),
          SwitchOption(options, "enable_single_stream")};
}

}  // namespace gs::lowering
