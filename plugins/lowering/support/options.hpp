// Typed values of the options, which have been checked against the manifest.
#pragma once

#include "gearshift/cpp/options.hpp"
#include "support/file_image.hpp"

namespace gs::lowering {

inline FileAccess FileAccessOption(gs_options options) {
  return SwitchOption(options, "map_weights") ? FileAccess::kMap : FileAccess::kCopy;
}

struct LoweringOption {
  bool trust_shape_on_out_tensor = false;
  bool always_zero_copy = false;
  bool always_external_allocator = false;
};

inline LoweringOption ReadLoweringOption(gs_options options) {
  return {SwitchOption(options, "trust_shape_on_out_tensor"),
          SwitchOption(options, "always_zero_copy"),
          SwitchOption(options, "always_external_allocator")};
}

}  // namespace gs::lowering
