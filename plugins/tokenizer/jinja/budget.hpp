// A template is a stranger's program, so its time and memory are counted. The counts belong to the
// thread that renders, and outside a Budget's life nothing is counted. It must outlive the values
// that are made under it.
#pragma once

#include <cstddef>

namespace gs::jinja {

class Budget {
 public:
  static constexpr size_t kMaxSteps = 50'000'000;

  explicit Budget(size_t max_steps = kMaxSteps);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();
};

void Spend(size_t steps);

// For bytes that are copied or compared in bulk, and for those that are looked at one by one.
inline void SpendOnCopy(size_t bytes) { Spend(1 + (bytes / 64)); }
inline void SpendOnScan(size_t bytes) { Spend(1 + (bytes / 2)); }

// Counts memory for as long as it lives.
class Holding {
 public:
  explicit Holding(size_t bytes);
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
  ~Holding();

 private:
  size_t bytes_ = 0;
};

}  // namespace gs::jinja
