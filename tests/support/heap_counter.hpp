// Counts calls to malloc, operator new and their kin, on every thread and in every loaded library.
#pragma once

#include <cstdint>

namespace gs::testing {

class HeapCounter {
 public:
  // False under a sanitizer, which has its own malloc. Every count is then 0.
  static bool available();

  // Since this counter was made.
  uint64_t allocations() const { return Total() - start_; }

 private:
  static uint64_t Total();

  uint64_t start_ = Total();
};

}  // namespace gs::testing
