// Optional, OptionalHasElement and OptionalGetElement.
#pragma once

#include "gearshift/ops/sequences/items.hpp"

namespace gs::ops {

struct Optional {
  // The import gives the type as a list: whether it is a sequence, and the type of its elements.
  explicit Optional(Attributes given) {
    const std::span<const int64_t> declared = given.Ints("type");
    if (declared.size() != 2) return;
    is_sequence = declared[0] != 0;
    type = TypeNumbered(declared[1]);
  }

  void Check(Node node) const {
    RequireArity(node, 0, 1);
    Require(node.HasInput(0) || type != 0, "it needs an input or a type");
  }

  static void Infer(Node node) {
    SetPackedOutput(node, node.HasInput(0) ? PackedSize(node.input(0)) : int64_t{sizeof(kNoItem)});
  }

  bool is_sequence = false;
  gs_type type = 0;
};

struct OptionalHasElement {
  static void Check(Node node) { RequireArity(node, 0, 1); }
  static void Infer(Node node) { node.SetOutput(0, GS_BOOL, gs_shape{}); }
};

// A type of 0 says that the value is a sequence, which stays packed.
struct OptionalGetElement : KnownItems {
  static constexpr uint64_t kValueInputs = Inputs({0});

  using KnownItems::KnownItems;

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, type != 0 ? type : GS_UINT8, node.HasValue(0) ? Element(node).shape : result);
  }

  gs_tensor Element(Node node) const {
    Require(HasValue(node.input(0)), "the optional has no value");
    return type != 0 ? ItemReader(node.input(0), type).Next() : node.input(0);
  }
};

}  // namespace gs::ops
