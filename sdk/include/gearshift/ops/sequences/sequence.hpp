// Sequences that are made, changed and read item by item.
#pragma once

#include "gearshift/ops/sequences/items.hpp"

namespace gs::ops {

struct SequenceEmpty {
  explicit SequenceEmpty(Attributes given) : type(TypeAttribute(given, "dtype", GS_FLOAT32)) {}

  static void Check(Node node) { RequireArity(node, 0); }
  static void Infer(Node node) { SetPackedOutput(node, 0); }

  gs_type type;
};

struct SequenceConstruct {
  static void Check(Node node) { RequireVariadic(node); }

  static void Infer(Node node) {
    int64_t bytes = 0;
    for (size_t i = 0; i < node.input_count(); ++i) {
      bytes = SumOfSizes(bytes, PackedSize(InputLike(node, i, node.input(0))));
    }
    SetPackedOutput(node, bytes);
  }
};

struct SequenceInsert : KnownItems {
  enum Input : size_t { kSequence, kItem, kPosition };

  using KnownItems::KnownItems;

  static void Check(Node node) { RequireArity(node, 2, 1); }

  static void Infer(Node node) {
    RequirePosition(node, kPosition);
    SetPackedOutput(node, SumOfSizes(SizeFromEnd(node.input(kSequence).shape, 1),
                                     PackedSize(node.input(kItem))));
  }
};

// SequenceAt and SequenceErase, which takes the last item unless it is told another.
struct OneItem : KnownItems {
  enum Input : size_t { kSequence, kPosition };
  static constexpr uint64_t kValueInputs = Inputs({kSequence, kPosition});

  using KnownItems::KnownItems;

  static void Check(Node node) {
    node.op() == "SequenceAt" ? RequireArity(node, 2) : RequireArity(node, 1, 1);
  }

  ItemReader Find(Node node) const {
    return ReaderAt(node.input(kSequence), type,
                    node.HasInput(kPosition) ? IndexAt(node.input(kPosition), 0) : -1);
  }
};

struct SequenceAt : OneItem {
  using OneItem::OneItem;

  void Infer(Node node) const {
    RequirePosition(node, kPosition);
    node.SetOutput(0, type, node.HasValue(kSequence) ? Find(node).Next().shape : result);
  }
};

struct SequenceErase : OneItem {
  using OneItem::OneItem;

  void Infer(Node node) const {
    RequirePosition(node, kPosition);
    if (!node.HasValue(kSequence)) return SetPackedOutput(node, GS_UNKNOWN_SIZE);
    SetPackedOutput(node, node.input(kSequence).shape.sizes[0] - PackedSize(Find(node).Next()));
  }
};

struct SequenceLength : KnownItems {
  using KnownItems::KnownItems;

  static void Check(Node node) { RequireArity(node, 1); }
  static void Infer(Node node) { node.SetOutput(0, GS_INT64, gs_shape{}); }
};

}  // namespace gs::ops
