// A run's inputs and outputs, between Python's values and tensors.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "device.hpp"
#include "gearshift/model.h"
#include "pinned.hpp"

namespace gs::python {

nb::list SizesOf(const gs_shape& shape);

// Holds one input for as long as a run needs it.
class Input {
 public:
  // The value is a contiguous and aligned array of the port's type, or a DeviceArray, or None for
  // a default. For a port that holds items, it is a list of such arrays, or None.
  gs_tensor Read(nb::handle value, const gs_port& port);

 private:
  gs_tensor ReadItems(nb::handle items, const gs_port& port);

  Pinned pinned_;
  std::vector<std::byte> packed_;
};

// Where the kernels write one output: the caller's memory if it is large enough, or else a block
// that the result then owns.
class Output {
 public:
  // An array; or for an output on a device, a Block or the Device.
  void Offer(nb::handle memory);

  // Needs no GIL.
  void* Allocate(gs_type type, const gs_shape& shape, size_t bytes) noexcept;

  // An array, a Block with its shape, or what Input takes for items.
  nb::object Take(const gs_port& port);

 private:
  static void Free(void* block) noexcept;

  Pinned offered_;
  std::unique_ptr<void, void (*)(void*)> block_{nullptr, Free};

  std::optional<Device> device_;
  nb::object offered_block_;
  const Block* on_device_ = nullptr;  // That one, or the next.
  std::optional<Block> made_block_;

  gs_type type_ = 0;
  gs_shape shape_{};
};

}  // namespace gs::python
