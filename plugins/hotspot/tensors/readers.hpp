// The readers of load that is saved as tensors.
#pragma once

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

struct TorchReader {
  static constexpr const char* kDescription =
      "a .pt file of SGLang's recorder or a folder of them, or a .pt tensor of layers by experts";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct NpyReader {
  static constexpr const char* kDescription = "a NumPy array of layers by experts, in .npy or .npz";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

}  // namespace gs::hotspot
