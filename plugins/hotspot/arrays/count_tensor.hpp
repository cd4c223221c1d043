// A tensor of counts as it lies in a file.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <utility>

#include "arrays/expert_windows.hpp"
#include "gearshift/io/host_tensor.hpp"

namespace gs::hotspot {

inline constexpr size_t kMaxTensorWindows = size_t{1} << 20;
inline constexpr size_t kMaxNpyBytes = size_t{512} << 20;

// Converts out.size() little-endian elements that lie `stride` elements apart. Refuses one that is
// negative, not a number or beyond kMaxCount, and names its position. Ids may be kNoExpert.
void DecodeCounts(gs_type type, const std::byte* first, size_t stride, std::span<double> out,
                  bool may_be_ids = false);

// [layers, columns] or [windows, layers, columns]. Strides count elements.
struct CountTensor {
  struct Axis {
    size_t size = 1;
    size_t stride = 0;
    size_t reach() const { return (size - 1) * stride; }
  };

  // Contiguous unless strides are given. No reach exceeds kMaxTensorBytes.
  static CountTensor From(gs_type type, const gs_shape& shape, const gs_shape* strides = nullptr);

  gs_type type = 0;
  bool has_windows = false;
  Axis windows;
  Axis layers;
  Axis columns;
  bool may_be_ids = false;

  size_t matrix_cells() const { return layers.size * columns.size; }
  // In elements, from the first to the last.
  size_t matrix_span() const { return layers.reach() + columns.reach() + 1; }
  size_t span() const { return windows.reach() + matrix_span(); }

  ExpertWindows Windows(std::function<void(const MatrixVisitor&)> for_each) const {
    return {windows.size, layers.size, columns.size, std::move(for_each), has_windows};
  }

  // `locate` gives the address of each window's first element, in turn.
  void ForEachMatrix(const std::function<const std::byte*(size_t window)>& locate,
                     const MatrixVisitor& visit) const;
  void ForEachMatrix(const std::byte* first, const MatrixVisitor& visit) const;
};

inline bool IsNpy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

// Borrows an array whose numbers may be counts or ids.
ExpertWindows BareWindowsOf(const HostTensor& array);

}  // namespace gs::hotspot
