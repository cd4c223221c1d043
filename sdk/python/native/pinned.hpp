// Access to the memory of a NumPy array.
#pragma once

#include "interpreter.hpp"

namespace gs::python {

// Keeps the memory of a contiguous array where it is. It begins and ends with the GIL.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { PyBuffer_Release(&view); }

  void Pin(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ND | flags) != 0) throw nb::python_error();
  }

  size_t bytes() const { return static_cast<size_t>(view.len); }

  Py_buffer view{};
};

}  // namespace gs::python
