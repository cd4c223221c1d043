// Reads and writes vectors in each form of storage.hpp.
#if defined(GEARSHIFT_CPU_STORAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_STORAGE_INL_H
#undef GEARSHIFT_CPU_STORAGE_INL_H
#else
#define GEARSHIFT_CPU_STORAGE_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "attention/storage.hpp"
#include "gearshift/cpp/halves.hpp"
#include "kernels/elements.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// In each form, Row reads `lanes` elements of a key or value from `first` on, and Column reads one
// element of each of a tile's keys from `key` on.
struct Float32Form {
  static constexpr Storage kStorage = Storage::kFloat32;
  static constexpr size_t kScaleBytes = 0;
  static constexpr size_t kElementBytes = sizeof(float);

  static HWY_INLINE Floats Row(const std::byte* row, size_t first, size_t lanes) {
    return LoadFirst(reinterpret_cast<const float*>(row) + first, lanes);
  }
  static HWY_INLINE Floats Column(const std::byte* tile, size_t element, size_t key) {
    return Row(tile, element * kTileKeys + key, kLanes);
  }
  static HWY_INLINE void Write(const float* from, size_t size, std::byte* row) {
    std::memcpy(row, from, size * sizeof(float));
  }
};

struct Float16Form {
  static constexpr Storage kStorage = Storage::kFloat16;
  static constexpr size_t kScaleBytes = 0;
  static constexpr size_t kElementBytes = sizeof(uint16_t);

  // Highway's scalar conversions neither round nor know infinity.
#if HWY_TARGET == HWY_SCALAR
  using Half = uint16_t;
  static HWY_INLINE Floats Widen(const Half* from) { return Splat(FromFloat16(*from)); }
  static HWY_INLINE void Narrow(Floats v, Half* to) {
    const float value = hn::GetLane(v);
    general::ConvertElements(GS_FLOAT32, &value, GS_FLOAT16, to, 1);
  }
#else
  using Half = hwy::float16_t;
  using HalfTag = hn::Rebind<Half, FloatTag>;
  static HWY_INLINE Floats Widen(const Half* from) {
    return hn::PromoteTo(kFloats, hn::LoadU(HalfTag(), from));
  }
  static HWY_INLINE void Narrow(Floats v, Half* to) {
    hn::StoreU(hn::DemoteTo(HalfTag(), v), HalfTag(), to);
  }
#endif

  static HWY_INLINE Floats Row(const std::byte* row, size_t first, size_t lanes) {
    const Half* from = reinterpret_cast<const Half*>(row) + first;
    if (lanes == kLanes) return Widen(from);
    Half rest[kLanes] = {};
    std::memcpy(rest, from, lanes % kLanes * sizeof(Half));
    return Widen(rest);
  }
  static HWY_INLINE Floats Column(const std::byte* tile, size_t element, size_t key) {
    return Row(tile, element * kTileKeys + key, kLanes);
  }
  static HWY_INLINE void Write(const float* from, size_t size, std::byte* row) {
    ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      Half halves[kLanes];
      Narrow(LoadFirst(from + first, lanes), halves);
      std::memcpy(row + first * sizeof(Half), halves, lanes * sizeof(Half));
    });
  }
};

struct BlockForm {
  static constexpr Storage kStorage = Storage::kBlocks;
  static constexpr size_t kScaleBytes = sizeof(float);
  static constexpr size_t kElementBytes = 1;
  using CodeTag = hn::Rebind<int8_t, FloatTag>;

  static HWY_INLINE Floats Codes(const std::byte* from) {
    const auto codes = hn::LoadU(CodeTag(), reinterpret_cast<const int8_t*>(from));
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::RebindToSigned<FloatTag>(), codes));
  }

  // The last block is stored whole, so there is always a vector to read.
  static HWY_INLINE Floats Row(const std::byte* row, size_t first, size_t /*lanes*/) {
    const std::byte* block = row + first / kStoredBlockElements * kStoredBlockBytes;
    return hn::Mul(Codes(block + kScaleBytes + first % kStoredBlockElements),
                   Splat(*reinterpret_cast<const float*>(block)));
  }
  static HWY_INLINE Floats Column(const std::byte* tile, size_t element, size_t key) {
    const std::byte* block = tile + element / kStoredBlockElements * kStoredBlockBytes * kTileKeys;
    return hn::Mul(Codes(block + (kScaleBytes + element % kStoredBlockElements) * kTileKeys + key),
                   LoadFloats(reinterpret_cast<const float*>(block) + key));
  }

  static HWY_INLINE void Write(const float* from, size_t size, std::byte* row) {
    for (size_t first = 0; first < size; first += kStoredBlockElements, row += kStoredBlockBytes) {
      WriteBlock(from + first, std::min(kStoredBlockElements, size - first), row);
    }
  }

  // NaN or infinity makes the scale NaN, and with it the whole block.
  static HWY_INLINE void WriteBlock(const float* from, size_t count, std::byte* block) {
    const Floats zero = hn::Zero(kFloats);
    Floats largest = zero;
    Floats spoilt = zero;
    ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats v = LoadFirst(from + first, lanes);
      largest = hn::Max(largest, hn::Abs(v));
      spoilt = hn::MulAdd(v, zero, spoilt);
    });
    const float scale = hn::GetLane(hn::MaxOfLanes(kFloats, largest)) / INT8_MAX +
                        hn::GetLane(hn::SumOfLanes(kFloats, spoilt));
    std::memset(block, 0, kStoredBlockBytes);
    std::memcpy(block, &scale, kScaleBytes);
    if (!(scale > 0)) return;
    auto* codes = reinterpret_cast<int8_t*>(block + kScaleBytes);
    ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const auto nearest = hn::NearestInt(hn::Div(LoadFirst(from + first, lanes), Splat(scale)));
      hn::StoreU(hn::DemoteTo(CodeTag(), nearest), CodeTag(), codes + first);
    });
  }
};

// Calls visit(the form).
template <typename Visit>
HWY_INLINE void WithForm(Storage storage, const Visit& visit) {
  switch (storage) {
    case Storage::kFloat32: return visit(Float32Form());
    case Storage::kFloat16: return visit(Float16Form());
    case Storage::kBlocks: return visit(BlockForm());
  }
}

inline void WriteRow(Storage storage, const float* from, size_t size, std::byte* row) {
  WithForm(storage, [&](auto form) GS_INLINE_LAMBDA { decltype(form)::Write(from, size, row); });
}

template <typename Form>
HWY_INLINE void WriteColumnAs(const float* from, size_t size, std::byte* tile, size_t key) {
  for (size_t first = 0; first < size; first += kStoredBlockElements) {
    const size_t count = std::min(kStoredBlockElements, size - first);
    HWY_ALIGN std::byte part[StoredBytes(Form::kStorage, kStoredBlockElements)];
    Form::Write(from + first, count, part);
    std::byte* to = tile + StoredBytes(Form::kStorage, first) * kTileKeys;
    std::copy_n(part, Form::kScaleBytes, to + key * Form::kScaleBytes);
    to += Form::kScaleBytes * kTileKeys + key * Form::kElementBytes;
    for (size_t i = 0; i < count; ++i, to += kTileKeys * Form::kElementBytes) {
      std::memcpy(to, part + Form::kScaleBytes + i * Form::kElementBytes, Form::kElementBytes);
    }
  }
}

inline void WriteColumn(Storage storage, const float* from, size_t size, std::byte* tile,
                        size_t key) {
  WithForm(storage, [&](auto form)
                        GS_INLINE_LAMBDA { WriteColumnAs<decltype(form)>(from, size, tile, key); });
}

inline void ReadRow(Storage storage, const std::byte* row, size_t size, float* to) {
  WithForm(storage, [&](auto form) GS_INLINE_LAMBDA {
    ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      StoreFirst(decltype(form)::Row(row, first, lanes), to + first, lanes);
    });
  });
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
