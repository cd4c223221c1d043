// Reads and writes the tensors that hold sequences and optionals; see items.h.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "gearshift/cpp/rounding.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "gearshift/items.h"

namespace gs {

// An optional with no value.
inline constexpr gs_item kNoItem{};

inline size_t PackedBytes(gs_type type, const gs_shape& shape) {
  return sizeof(gs_item) + RoundUp(ByteSize(type, shape), GS_ITEM_ALIGNMENT);
}

// Writes all of an item but its elements, and returns where those go.
inline std::byte* StartItem(gs_type type, const gs_shape& shape, std::byte* out) {
  gs_item header{.type = type, .shape = {.rank = shape.rank}};
  std::copy(begin(shape), end(shape), header.shape.sizes);
  std::memcpy(out, &header, sizeof(header));
  std::fill(out + sizeof(header) + ByteSize(type, shape), out + PackedBytes(type, shape),
            std::byte{0});
  return out + sizeof(header);
}

// Returns where the item ends.
inline std::byte* WriteItem(const gs_tensor& item, std::byte* out) {
  std::copy_n(Data<const std::byte>(item), ByteSize(item), StartItem(item.type, item.shape, out));
  return out + PackedBytes(item.type, item.shape);
}

inline std::vector<std::byte> PackItems(std::span<const gs_tensor> items) {
  size_t bytes = 0;
  for (const gs_tensor& item : items) bytes += PackedBytes(item.type, item.shape);
  std::vector<std::byte> packed(bytes);
  std::byte* next = packed.data();
  for (const gs_tensor& item : items) next = WriteItem(item, next);
  return packed;
}

// False for an optional with no value.
inline bool HasValue(const gs_tensor& packed) {
  return ElementCount(packed.shape) != sizeof(gs_item) ||
         std::memcmp(Data<const void>(packed), &kNoItem, sizeof(gs_item)) != 0;
}

// Walks the items, which may come from anyone, and so are checked.
class ItemReader {
 public:
  ItemReader(const gs_tensor& packed, gs_type type)
      : packed_(Elements<const std::byte>(packed)), type_(type) {}

  bool at_end() const { return offset_ == packed_.size(); }
  size_t offset() const { return offset_; }

  // It lies in the packed tensor, and is only as well aligned as that.
  gs_tensor Next() {
    const std::span rest = packed_.subspan(offset_);
    gs_item header{};
    Require(rest.size() >= sizeof(header), "the item at byte ", offset_, " is cut short");
    std::memcpy(&header, rest.data(), sizeof(header));
    Require(header.type == type_, "the item at byte ", offset_, " is ", TypeName(header.type),
            ", but must be ", TypeName(type_));
    Require(header.shape.rank <= GS_MAX_RANK && PackedBytes(type_, header.shape) <= rest.size(),
            "the item at byte ", offset_, " is cut short or damaged");
    offset_ += PackedBytes(type_, header.shape);
    return MakeTensor(type_, header.shape, rest.data() + sizeof(header));
  }

 private:
  std::span<const std::byte> packed_;
  gs_type type_;
  size_t offset_ = 0;
};

inline std::vector<gs_tensor> UnpackItems(const gs_tensor& packed, gs_type type) {
  std::vector<gs_tensor> items;
  for (ItemReader reader(packed, type); !reader.at_end();) items.push_back(reader.Next());
  return items;
}

}  // namespace gs
