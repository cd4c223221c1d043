// Each place of a window on an image whose channels come last is a row of a matrix product. The
// rows are gathered in strips that stay in cache for that product.
#pragma once

#include "kernels/windows/filters.hpp"

namespace gs::cpu {

// Plain data, for one size of input.
class Patches {
 public:
  struct Form {
    size_t element_bytes;
    size_t unit_bytes;  // A row is read in whole units, and so may go on after its end.
    uint8_t flip;       // Each byte is xored with it.
  };

  struct Rows {
    const uint8_t* data;
    size_t stride_bytes;
  };

  Patches(const Device& device, const Filters& filters, const Window& window, size_t batch,
          Form form);

  const Window& window() const { return window_; }
  bool is_pointwise() const;
  size_t row_count() const { return rows_; }
  size_t longest_strip() const { return DivideUp(rows_, strips_); }
  // Threads take whole strips, instead of parts of each.
  bool shares_strips() const { return strip_threads_ > 1; }
  size_t strip_threads() const { return strip_threads_; }
  size_t scratch_bytes() const { return strip_threads_ * longest_strip() * stride_bytes_; }

  // Calls body(rows, thread).
  template <typename Body>
  void ForEachStrip(Device& device, const Body& body) const {
    device.ParallelForIf(shares_strips(), strips_, [&](size_t strip, size_t thread) {
      body(PartOf(rows_, 1, strip, strips_), thread);
    });
  }

  // One group's, where they lie or else in the thread's scratch. Taps beside the image hold bytes
  // of `padding`.
  Rows Of(const void* x, size_t group, Interval rows, uint8_t padding, void* scratch,
          size_t thread) const;

 private:
  Filters filters_;
  Window window_;
  Form form_;
  size_t rows_;
  size_t stride_bytes_ = 0;  // Of gathered rows; 0 if the image's pixels serve as they lie.
  size_t strips_;
  size_t strip_threads_ = 1;
};

}  // namespace gs::cpu
