// Sharing a process with Python: its lock, its exit, its text and its exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace gs::python {

namespace nb = nanobind;

// Lets other Python threads run. The process does not exit while one of these lives.
class WithoutGil {
 public:
  WithoutGil() { Unlock(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { Lock(); }

  // For a moment with the GIL.
  void Lock();
  void Unlock();

 private:
  PyThreadState* state_ = nullptr;
};

// True once the interpreter is gone, and the process only waits for threads without the GIL.
bool IsExiting();

// Names in a model and paths in a message need not be UTF-8.
nb::str Text(std::string_view bytes);

// Called once. From then on a gs::Error becomes one of the package's exceptions.
void JoinInterpreter();

}  // namespace gs::python
