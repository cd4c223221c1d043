// Sharing a process with Python: its lock, its exit, its text and its exceptions.
#include "interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "gearshift/cpp/error.hpp"

namespace gs::python {
namespace {

std::atomic<int> calls_under_way = 0;
std::atomic<bool> exiting = false;

// A daemon thread may still be in a plugin, whose static objects are about to be destroyed.
void AwaitCalls() {
  exiting = true;
  while (const int count = calls_under_way.load()) calls_under_way.wait(count);
}

void TranslateError(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object made = nb::module_::import_("gearshift._errors")
                                .attr("error_of")(error.code(), Text(error.what()));
    PyErr_SetObject(made.type().ptr(), made.ptr());
  }
}

}  // namespace

void WithoutGil::Unlock() {
  ++calls_under_way;
  state_ = PyEval_SaveThread();
}

void WithoutGil::Lock() {
  if (--calls_under_way == 0) calls_under_way.notify_all();
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // An exiting interpreter ends a daemon thread by unwinding it, which would abort the process.
    while (true) pause();
  }
}

bool IsExiting() { return exiting; }

nb::str Text(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is passed.
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

void JoinInterpreter() {
  nb::set_leak_warnings(false);  // Whatever a daemon thread holds is never freed.
  nb::register_exception_translator(TranslateError);
  exiting = false;  // A program that embeds Python may start it again.
  Py_AtExit(AwaitCalls);
  pthread_atfork(nullptr, nullptr, [] { calls_under_way = 0; });
}

}  // namespace gs::python
