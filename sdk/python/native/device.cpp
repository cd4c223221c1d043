#include "device.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "gearshift/backend.h"
#include "pinned.hpp"

namespace gs::python {

class OpenDevice {
 public:
  OpenDevice(const OwnedHost& owner, const std::string& name, const OptionList& given)
      : host_(owner.table()) {
    const Host host(host_.get());
    const std::string feature = "backend." + name;
    const auto backend = host.Acquire<gs_backend>(feature, "1", GS_BACKEND_ID);
    table_ = backend.table;
    const OptionList options = CheckedOptions(host, feature + "@1", OptionView(given).get());
    gs_device* device = nullptr;
    Check(table_->open(backend.self, OptionView(options).get(), &device));
    device_ = {device, table_->close};
    gs_stream* stream = nullptr;
    Check(table_->create_stream(device, &stream));
    stream_ = {stream, table_->destroy_stream};
  }

  void* Allocate(size_t bytes) {
    void* handle = nullptr;
    Check(table_->allocate(device_.get(), bytes, &handle));
    return handle;
  }

  void Release(void* handle, size_t bytes) { table_->release(device_.get(), handle, bytes); }

  void Upload(const void* source, size_t bytes, void* handle) {
    const std::lock_guard lock(stream_mutex_);
    Await(table_->upload(stream_.get(), source, bytes, {handle, 0}));
  }

  void Download(void* handle, size_t bytes, void* target) {
    const std::lock_guard lock(stream_mutex_);
    Await(table_->download(stream_.get(), {handle, 0}, bytes, target));
  }

 private:
  // A stream that has failed is usable again only after it is synchronized.
  void Await(gs_status* queued) {
    OwnedStatus finished(table_->synchronize(stream_.get()));
    Check(queued);
    Check(finished.release());
  }

  std::shared_ptr<const gs_host> host_;
  const gs_backend* table_ = nullptr;
  std::unique_ptr<gs_device, void (*)(gs_device*)> device_{nullptr, nullptr};
  std::unique_ptr<gs_stream, void (*)(gs_stream*)> stream_{nullptr, nullptr};
  std::mutex stream_mutex_;
};

Device::Device(const OwnedHost& host, const std::string& backend, const OptionList& options)
    : open_(std::make_shared<OpenDevice>(host, backend, options)) {}

Block Device::Allocate(size_t bytes) const {
  const size_t held = std::max<size_t>(bytes, 1);
  const auto release = [open = open_, held](void* handle) { open->Release(handle, held); };
  return {*this, {open_->Allocate(held), release}, bytes};
}

Block Device::Borrow(uintptr_t address, size_t bytes) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only a handle.
  return {*this, {reinterpret_cast<void*>(address), [](void*) {}}, bytes};
}

void Block::Upload(nb::handle array) const {
  Pinned source;
  source.Pin(array, 0);
  Require(source.bytes() <= bytes_, "the array is larger than the block");
  const WithoutGil unlocked;
  if (source.bytes() > 0) device_.open_->Upload(source.view.buf, source.bytes(), handle());
}

void Block::Download(nb::handle array) const {
  Pinned target;
  target.Pin(array, PyBUF_WRITABLE);
  Require(target.bytes() <= bytes_, "the array is larger than the block");
  const WithoutGil unlocked;
  if (target.bytes() > 0) device_.open_->Download(handle(), target.bytes(), target.view.buf);
}

void BindDevice(nb::module_& module) {
  nb::class_<Block>(module, "Block", nb::is_weak_referenceable())
      .def_prop_ro("address",
                   [](const Block& block) { return reinterpret_cast<uintptr_t>(block.handle()); })
      .def_prop_ro("bytes", &Block::bytes)
      .def("upload", &Block::Upload)
      .def("download", &Block::Download);
  nb::class_<Device>(module, "Device")
      .def(nb::init<const OwnedHost&, const std::string&, const OptionList&>())
      .def("allocate", &Device::Allocate)
      .def("borrow", &Device::Borrow);
}

}  // namespace gs::python
