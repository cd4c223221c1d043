// The backends that a model runs on, and how its streams are numbered.
#pragma once

#include <optional>

#include "target/device.hpp"

namespace gs::lowering {

// The main stream is the dispatching thread itself: its work is done when the launch returns.
inline constexpr size_t kDefaultMainStreamId = 0;
inline constexpr size_t kMaxStreams = 64;

enum class Placement {
  kCpu,          // backend.cpu's memory.
  kAccelerator,  // The memory of the backend that the option "backend" names, if that is another.
  kHost,         // Read at once by the dispatcher: shapes and small indices.
};

constexpr const char* NameOf(Placement placement) {
  if (placement == Placement::kAccelerator) return "accelerator";
  return placement == Placement::kCpu ? "device" : "host";
}

// The CPU is always there, for constants, shapes and whatever the accelerator declines. Each has
// the same number of streams, and the CPU's come first.
class Devices {
 public:
  // Reads the options "backend" and "streams".
  Devices(Host host, gs_options options);

  Host host() const { return host_; }
  const Device& cpu() const { return cpu_; }
  const Device* accelerator() const { return accelerator_ ? &*accelerator_ : nullptr; }

  size_t streams_each() const { return streams_each_; }
  size_t stream_count() const { return accelerator_ ? 2 * streams_each_ : streams_each_; }
  size_t first_accelerator_stream() const { return streams_each_; }

  // Another side stream of the same backend, if there is one.
  std::optional<size_t> PartnerOf(size_t stream) const;

  Placement PlacementOf(size_t stream) const {
    return stream < streams_each_ ? Placement::kCpu : Placement::kAccelerator;
  }
  const Device& For(Placement placement) const {
    return placement == Placement::kAccelerator && accelerator_ ? *accelerator_ : cpu_;
  }
  const Device& OfStream(size_t stream) const { return For(PlacementOf(stream)); }

 private:
  Host host_;
  Device cpu_;
  std::optional<Device> accelerator_;
  size_t streams_each_ = 1;
};

}  // namespace gs::lowering
