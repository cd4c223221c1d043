// Which experts should trade places, for the device to get more of the load.
#pragma once

#include <span>
#include <vector>

#include "gearshift/cpp/load_windows.hpp"

namespace gs::gpu {

struct Swap {
  size_t layer;
  size_t expert;  // It comes from the CPU.
  size_t slot;
};

// Of the latest quarter of the windows.
struct CpuLoad {
  double all = 0;
  double before = 0;
  double after = 0;
};

// Takes the expert in each of the device's slots, or -1. A swap is made only for a lead that chance
// does not explain, that holds from window to window, and that is still there.
std::vector<Swap> ChooseSwaps(const LoadWindows& windows, size_t layer,
                              std::span<const int32_t> slots, size_t max_moves, CpuLoad& load);

}  // namespace gs::gpu
