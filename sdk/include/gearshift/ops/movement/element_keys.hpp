// Compares the elements of a tensor on the host, whatever their type.
#pragma once

#include <cstring>

#include "gearshift/cpp/tensor.hpp"

namespace gs::ops {

// Reads the elements of any type as integers that compare as they do. The two zeros of a float are
// one, and so are all NaNs, which come last.
class ElementKeys {
 public:
  explicit ElementKeys(const gs_tensor& tensor)
      : data_(Data<const std::byte>(tensor)),
        type_(tensor.type),
        bytes_(ElementBytes(tensor.type)),
        count_(ElementCount(tensor.shape)),
        sign_(uint64_t{1} << (8 * bytes_ - 1)),
        infinity_(InfinityOf(tensor.type)) {}

  size_t size() const { return count_; }

  bool IsZero(size_t i) const { return (Bits(i) & (infinity_ != 0 ? ~sign_ : UINT64_MAX)) == 0; }

  // Among the first `limit`.
  size_t CountNonZero(size_t limit = SIZE_MAX) const {
    size_t found = 0;
    for (size_t i = 0; i < std::min(count_, limit); ++i) found += IsZero(i) ? 0 : 1;
    return found;
  }

  uint64_t operator[](size_t i) const {
    const uint64_t bits = Bits(i);
    if (infinity_ != 0) {
      const uint64_t magnitude = bits & ~sign_;
      if (magnitude > infinity_) return UINT64_MAX;
      return bits == magnitude ? sign_ + magnitude : sign_ - magnitude;
    }
    const bool is_signed =
        type_ == GS_INT8 || type_ == GS_INT16 || type_ == GS_INT32 || type_ == GS_INT64;
    return is_signed ? bits ^ sign_ : bits;
  }

 private:
  // 0 for a type that has none.
  static constexpr uint64_t InfinityOf(gs_type type) {
    switch (type) {
      case GS_FLOAT16: return 0x7c00;
      case GS_BFLOAT16: return 0x7f80;
      case GS_FLOAT32: return 0x7f80'0000;
      case GS_FLOAT64: return 0x7ff0'0000'0000'0000;
      default: return 0;
    }
  }

  template <typename Word>
  uint64_t Load(size_t i) const {
    Word word;
    std::memcpy(&word, data_ + i * sizeof(Word), sizeof(Word));
    return word;
  }

  uint64_t Bits(size_t i) const {
    switch (bytes_) {
      case 1: return Load<uint8_t>(i);
      case 2: return Load<uint16_t>(i);
      case 4: return Load<uint32_t>(i);
      default: return Load<uint64_t>(i);
    }
  }

  const std::byte* data_;
  gs_type type_;
  size_t bytes_;
  size_t count_;
  uint64_t sign_;
  uint64_t infinity_;
};

}  // namespace gs::ops
