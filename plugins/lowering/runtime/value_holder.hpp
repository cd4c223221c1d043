// A value holder stands, while graphs are built, for a value that exists once they are loaded.
#pragma once

#include <cstddef>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::lowering {

struct ExecGraph;

// Untyped, it serves for ordering and in the table of named holders.
struct ValueHolder {
  const std::type_info* type = nullptr;  // Null in a null holder.
  const ExecGraph* graph = nullptr;      // Null for the feeds, which every graph can read.
  size_t kernel = 0;
  void* (*select)(void* kernel, size_t output) = nullptr;  // Null for the kernel itself.
  size_t output = 0;

  explicit operator bool() const { return type != nullptr; }
  bool operator==(const ValueHolder&) const = default;
};

// A kernel of type T, or an output of that type.
template <typename T>
struct Holder : ValueHolder {
  Holder() = default;
  explicit Holder(const ValueHolder& holder) : ValueHolder(holder) {
    if (holder && *holder.type != typeid(T)) Fail(GS_INTERNAL, "a value holder has the wrong type");
  }

  // What T::output(index) refers to.
  auto Output(size_t index = 0) const {
    using Result = std::remove_reference_t<decltype(std::declval<T&>().output(0))>;
    const auto pick = [](void* owner, size_t i) -> void* {
      return &static_cast<T*>(owner)->output(i);
    };
    return Holder<Result>(ValueHolder{&typeid(Result), graph, kernel, pick, index});
  }
};

}  // namespace gs::lowering
