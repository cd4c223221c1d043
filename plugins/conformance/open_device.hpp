// A backend's device and what is made on it, ended in the order that the interface asks for.
#pragma once

#include <vector>

#include "gearshift/cpp/options.hpp"

namespace gs::conformance {

class OpenDevice {
 public:
  OpenDevice(Host host, const std::string& name, Feature<gs_backend> backend)
      : backend_(backend.table) {
    OptionList options = CheckedOptions(host, name);  // Its defaults.
    options.emplace_back("threads", "2");
    Check(backend->open(backend.self, OptionView(options).get(), &device_));
  }

  ~OpenDevice() {
    for (gs_stream* stream : streams_) gs_status_free(backend_->synchronize(stream));
    for (gs_event* event : events_) backend_->destroy_event(event);
    for (gs_stream* stream : streams_) backend_->destroy_stream(stream);
    for (const auto& [handle, bytes] : blocks_) backend_->release(device_, handle, bytes);
    backend_->close(device_);
  }

  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;

  const gs_backend* operator->() const { return backend_; }
  gs_device* get() const { return device_; }

  gs_stream* NewStream() {
    gs_stream* stream = nullptr;
    Check(backend_->create_stream(device_, &stream));
    return streams_.emplace_back(stream);
  }

  gs_event* NewEvent() {
    gs_event* event = nullptr;
    Check(backend_->create_event(device_, &event));
    return events_.emplace_back(event);
  }

  void* NewBlock(size_t bytes) {
    void* handle = nullptr;
    Check(backend_->allocate(device_, bytes, &handle));
    Require(handle != nullptr, "allocate gave a NULL handle");
    return blocks_.emplace_back(handle, bytes).first;
  }

 private:
  const gs_backend* backend_;
  gs_device* device_ = nullptr;
  std::vector<gs_stream*> streams_;
  std::vector<gs_event*> events_;
  std::vector<std::pair<void*, size_t>> blocks_;
};

}  // namespace gs::conformance
