// Host memory that a load's weights pass through one after another. Fresh pages for each would
// cost more than reading and packing it.
#pragma once

#include <cstddef>
#include <span>

namespace gs::lowering {

class Staging {
 public:
  Staging() = default;
  ~Staging() { ShrinkTo(0); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  // Valid until the next call of either.
  std::span<std::byte> Take(size_t bytes);
  void ShrinkTo(size_t bytes);

 private:
  std::span<std::byte> pages_;
};

}  // namespace gs::lowering
