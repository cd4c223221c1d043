#include "tensors.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <new>

#include "gearshift/cpp/items.hpp"
#include "gearshift/cpp/signature.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::python {
namespace {

constexpr std::align_val_t kAlignment{64};

// The types that NumPy lacks leave as unsigned integers of their size.
nb::dlpack::dtype DtypeOf(gs_type type) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;
  if (type == GS_BOOL) code = Code::Bool;
  if (type == GS_FLOAT16 || type == GS_FLOAT32 || type == GS_FLOAT64) code = Code::Float;
  if (type == GS_INT8 || type == GS_INT16 || type == GS_INT32 || type == GS_INT64) code = Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ElementBytes(type)), 1};
}

nb::object ArrayOver(const gs_tensor& tensor, nb::handle owner) {
  std::array<size_t, GS_MAX_RANK> sizes{};
  std::copy_n(tensor.shape.sizes, tensor.shape.rank, sizes.begin());
  return nb::ndarray<nb::numpy>(gs_memory_address(tensor.memory), tensor.shape.rank, sizes.data(),
                                owner, nullptr, DtypeOf(tensor.type))
      .cast();
}

gs_tensor TensorOver(const Py_buffer& view, gs_type type, const char* name) {
  Require(std::cmp_equal(view.itemsize, ElementBytes(type)), "input '", name, "' must be ",
          TypeName(type));
  return MakeTensor(type, MakeShape(std::span(view.shape, static_cast<size_t>(view.ndim))),
                    view.buf);
}

}  // namespace

nb::list SizesOf(const gs_shape& shape) {
  nb::list sizes;
  for (const int64_t size : shape) sizes.append(size);
  return sizes;
}

gs_tensor Input::Read(nb::handle value, const gs_port& port) {
  if (PortHas(port, kPortHoldsItems)) return ReadItems(value, port);
  if (PyObject_CheckBuffer(value.ptr()) != 0) {
    pinned_.Pin(value, 0);
    return TensorOver(pinned_.view, port.type, port.name);
  }
  if (value.is_none()) return {};
  const auto sizes = nb::cast<std::vector<int64_t>>(value.attr("shape"));
  const nb::object block = value.attr("block");
  return {port.type,
          GS_TENSOR_ON_DEVICE,
          MakeShape(std::span(sizes)),
          {nb::cast<const Block&>(block).handle(), 0}};
}

gs_tensor Input::ReadItems(nb::handle items, const gs_port& port) {
  if (items.is_none()) return MakeTensor(GS_UINT8, MakeShape({sizeof(kNoItem)}), &kNoItem);
  std::vector<Pinned> pinned(nb::len(items));
  std::vector<gs_tensor> tensors(pinned.size());
  for (size_t i = 0; i < pinned.size(); ++i) {
    pinned[i].Pin(items[i], 0);
    tensors[i] = TensorOver(pinned[i].view, port.item_type, port.name);
  }
  packed_ = PackItems(tensors);
  return MakeTensor(GS_UINT8, MakeShape({std::ssize(packed_)}), packed_.data());
}

void Output::Offer(nb::handle memory) {
  if (PyObject_CheckBuffer(memory.ptr()) != 0) {
    offered_.Pin(memory, PyBUF_WRITABLE);
  } else if (nb::isinstance<Device>(memory)) {
    device_ = nb::cast<const Device&>(memory);
  } else {
    offered_block_ = nb::borrow(memory);
    on_device_ = &nb::cast<const Block&>(memory);
    device_ = on_device_->device();
  }
}

void* Output::Allocate(gs_type type, const gs_shape& shape, size_t bytes) noexcept {
  type_ = type;
  shape_ = shape;
  if (device_) {
    if (on_device_ == nullptr || on_device_->bytes() < bytes) {
      const Device& device = *device_;
      const OwnedStatus failure(
          Guard([&] { on_device_ = &made_block_.emplace(device.Allocate(bytes)); }));
      if (failure) return nullptr;
    }
    return on_device_->handle();
  }
  if (offered_.view.obj != nullptr && bytes <= offered_.bytes()) return offered_.view.buf;
  block_.reset(::operator new(bytes, kAlignment, std::nothrow));
  return block_.get();
}

nb::object Output::Take(const gs_port& port) {
  if (type_ == 0) Fail(GS_INTERNAL, "the run left an output unwritten");
  if (device_) {
    return nb::make_tuple(made_block_ ? nb::cast(std::move(*made_block_)) : offered_block_,
                          nb::tuple(SizesOf(shape_)));
  }
  void* data = offered_.view.buf;
  nb::object owner = nb::borrow(offered_.view.obj);
  if (block_) {
    owner = nb::capsule(block_.get(), Free);
    data = block_.release();
  }
  const gs_tensor tensor{type_, 0, shape_, {data, 0}};
  if (!PortHas(port, kPortHoldsItems)) return ArrayOver(tensor, owner);
  if (!HasValue(tensor)) return nb::none();
  nb::list items;
  for (const gs_tensor& item : UnpackItems(tensor, port.item_type)) {
    items.append(ArrayOver(item, owner));
  }
  return items;
}

void Output::Free(void* block) noexcept { ::operator delete(block, kAlignment); }

}  // namespace gs::python
