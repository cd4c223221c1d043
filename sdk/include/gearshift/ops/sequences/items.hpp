// What the operators on sequences and optionals share. They see such a value as its packed items;
// see items.h. Most never run, since lowering dissolves a sequence whose length it knows.
#pragma once

#include "gearshift/cpp/items.hpp"
#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"

namespace gs::ops {

// What lowering knows of the items of input 0. It tells that in two attributes.
struct KnownItems {
  static constexpr const char* kType = "gearshift.item_type";
  static constexpr const char* kResult = "gearshift.result_shape";

  explicit KnownItems(Attributes given)
      : type(static_cast<gs_type>(given.Int(kType, 0))), result(MakeShape(given.Ints(kResult))) {}

  gs_type type;
  gs_shape result;  // Of output 0, until a run brings the items.
};

// A negative size is one that only a run can tell.
inline void SetPackedOutput(Node node, int64_t bytes) {
  node.SetOutput(0, GS_UINT8, MakeShape({bytes}));
}

inline int64_t PackedSize(const gs_tensor& item) {
  return IsStatic(item.shape) ? static_cast<int64_t>(PackedBytes(item.type, item.shape))
                              : GS_UNKNOWN_SIZE;
}

// Element i of a tensor of int32 or int64.
inline int64_t IndexAt(const gs_tensor& indices, size_t i) {
  return indices.type == GS_INT64 ? Data<int64_t>(indices)[i] : Data<int32_t>(indices)[i];
}

inline void RequirePosition(Node node, size_t input) {
  if (!node.HasInput(input)) return;
  TypedInput(node, input, kIndexTypes);
  RequireOneElement(node, input);
}

// A position counts from the end if it is negative. That of an insertion may be the end itself.
inline size_t ResolvePosition(int64_t position, size_t count, bool may_be_end = false) {
  const auto length = static_cast<int64_t>(count);
  if (position < -length || position >= length + (may_be_end ? 1 : 0)) {
    Fail(GS_INVALID_ARGUMENT, "position ", position, " is outside a sequence of ", count);
  }
  return static_cast<size_t>(position < 0 ? position + length : position);
}

inline size_t CountItems(const gs_tensor& packed, gs_type type) {
  size_t count = 0;
  for (ItemReader reader(packed, type); !reader.at_end(); reader.Next()) ++count;
  return count;
}

// A reader that has come to the position.
inline ItemReader ReaderAt(const gs_tensor& packed, gs_type type, int64_t position,
                           bool may_be_end = false) {
  ItemReader reader(packed, type);
  auto left = position >= 0 ? static_cast<size_t>(position)
                            : ResolvePosition(position, CountItems(packed, type));
  for (; left > 0 && !reader.at_end(); --left) reader.Next();
  if (reader.at_end()) ResolvePosition(position, CountItems(packed, type), may_be_end);
  return reader;
}

}  // namespace gs::ops
