// A driver's library, loaded when it is first needed so that the plugin loads without it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "gearshift/cpp/error.hpp"

// Inside a class that derives from SharedLibrary: declares a member that points to the function.
// The second macro sees the name after the driver's header has given it a version.
#define GS_IMPORT(function) GS_IMPORT_EXPANDED(function)
#define GS_IMPORT_EXPANDED(function) \
  decltype(&::function) const function = Find<decltype(&::function)>(#function)

namespace gs::gpu {

// It is never unloaded.
class SharedLibrary {
 public:
  SharedLibrary(std::string name, const char* advice)
      : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) Fail(GS_FAILED_PRECONDITION, dlerror(), "; ", advice);
  }

 protected:
  template <typename Pointer>
  Pointer Find(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) Fail(GS_FAILED_PRECONDITION, name_, " is too old to have ", symbol);
    return reinterpret_cast<Pointer>(address);
  }

 private:
  std::string name_;
  void* handle_;
};

// Only Load can fail, so that destructors may use what it has loaded.
template <typename Library>
struct OnDemand {
  static void Load() { [[maybe_unused]] static const Library* const kOnce = loaded = new Library; }

  static inline const Library* loaded = nullptr;
};

}  // namespace gs::gpu
