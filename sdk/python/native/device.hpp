// A second backend's memory, for the values that stay there between runs.
#pragma once

#include <memory>
#include <string>

#include "gearshift/cpp/options.hpp"
#include "host.hpp"

namespace gs::python {

class OpenDevice;
class Block;

// Its copies, and its blocks, keep the device open. Any thread may use it, without the GIL too.
class Device {
 public:
  Device(const OwnedHost& host, const std::string& backend, const OptionList& options);

  Block Allocate(size_t bytes) const;

  // Memory that stays another library's.
  Block Borrow(uintptr_t address, size_t bytes) const;

 private:
  friend Block;
  std::shared_ptr<OpenDevice> open_;
};

class Block {
 public:
  Block(Device device, std::shared_ptr<void> handle, size_t bytes)
      : device_(std::move(device)), handle_(std::move(handle)), bytes_(bytes) {}

  const Device& device() const { return device_; }
  void* handle() const { return handle_.get(); }
  size_t bytes() const { return bytes_; }

  // Both copy all of a contiguous array's bytes, and wait for that.
  void Upload(nb::handle array) const;
  void Download(nb::handle array) const;

 private:
  Device device_;
  std::shared_ptr<void> handle_;
  size_t bytes_;
};

void BindDevice(nb::module_& module);

}  // namespace gs::python
