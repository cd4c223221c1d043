// An open backend, and its streams.
#pragma once

#include <memory>
#include <string>

#include "gearshift/backend.h"
#include "gearshift/cpp/host.hpp"

namespace gs::lowering {

class Device {
 public:
  // Opens the backend that the option "backend" names.
  Device(Host host, gs_options options);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const std::string& backend_name() const { return backend_name_; }
  const gs_backend& backend() const { return *backend_; }
  gs_device* get() const { return device_; }

  void* Allocate(size_t bytes) const;
  void Release(void* handle, size_t bytes) const;

 private:
  std::string backend_name_;
  const gs_backend* backend_;
  gs_device* device_ = nullptr;
};

class Stream {
 public:
  explicit Stream(const Device& device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  gs_stream* get() const { return stream_; }

  void Upload(const void* source, size_t bytes, gs_memory target) const;
  void Download(gs_memory source, size_t bytes, void* target) const;
  void Synchronize() const;

  // Synchronizes after a failure, when further ones add nothing.
  void Drain() const noexcept;

 private:
  const gs_backend& backend_;
  gs_stream* stream_ = nullptr;
};

}  // namespace gs::lowering
