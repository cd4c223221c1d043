// Compares a result with the tensor that was expected.
#include "tensors/compare.hpp"

#include <fmt/core.h>

#include <cmath>
#include <functional>
#include <limits>
#include <tuple>

#include "gearshift/cpp/halves.hpp"
#include "gearshift/cpp/items.hpp"
#include "gearshift/cpp/signature.hpp"
#include "gearshift/cpp/small_types.hpp"
#include "gearshift/ops/types.hpp"

namespace gs::model {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename T>
double Distance(T a, T b) {
  if constexpr (std::is_integral_v<T>) {  // Subtracting first keeps the low bits of large values.
    return static_cast<double>(uint64_t(std::max(a, b)) - uint64_t(std::min(a, b)));
  } else {
    if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
    return std::isfinite(a) && std::isfinite(b) ? std::abs(double{a} - double{b}) : kInfinity;
  }
}

gs_shape Coordinates(size_t index, const gs_shape& shape) {
  gs_shape coordinates = shape;
  for (size_t axis = shape.rank; axis-- > 0; index /= shape.sizes[axis]) {
    coordinates.sizes[axis] = static_cast<int64_t>(index % shape.sizes[axis]);
  }
  return coordinates;
}

template <typename Stored, typename Widen = std::identity>
Comparison CompareAs(const gs_tensor& actual, const gs_tensor& expected, Tolerance tolerance,
                     Widen widen = {}) {
  const auto got = Elements<const Stored>(actual);
  const auto wanted = Elements<const Stored>(expected);
  Comparison result;
  size_t misses = 0;
  size_t worst_miss = 0;
  double worst_miss_error = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const auto target = widen(wanted[i]);
    const double error = Distance(widen(got[i]), target);
    result.worst_error = std::max(result.worst_error, error);
    double allowed = 0;
    if constexpr (std::is_floating_point_v<decltype(target)>) {
      if (std::isfinite(error))
        allowed = tolerance.absolute + tolerance.relative * std::abs(target);
    }
    if (error == 0 || error <= allowed) continue;
    ++misses;
    if (error > worst_miss_error) std::tie(worst_miss, worst_miss_error) = std::pair(i, error);
  }
  if (misses > 0) {
    result.mismatch =
        fmt::format("{} of {} elements differ; the worst, at {}, is {} and should be {}", misses,
                    got.size(), StrCat(Coordinates(worst_miss, actual.shape)),
                    widen(got[worst_miss]), widen(wanted[worst_miss]));
  }
  return result;
}

}  // namespace

Comparison Compare(const gs_tensor& actual, const gs_tensor& expected, Tolerance tolerance) {
  if (actual.type != expected.type || actual.shape != expected.shape) {
    return {kInfinity, StrCat("it is ", TypeName(actual.type), actual.shape, " and should be ",
                              TypeName(expected.type), expected.shape)};
  }
  if (IsSmallType(actual.type)) {
    const auto widen = [&](uint8_t code) { return FromSmallType(actual.type, code); };
    return CompareAs<uint8_t>(
        actual, expected, Contains(ops::kSmallFloats, actual.type) ? tolerance : Tolerance{0, 0},
        widen);
  }
  switch (actual.type) {
    case GS_FLOAT16: return CompareAs<uint16_t>(actual, expected, tolerance, FromFloat16);
    case GS_BFLOAT16: return CompareAs<uint16_t>(actual, expected, tolerance, FromBfloat16);
    case GS_FLOAT32: return CompareAs<float>(actual, expected, tolerance);
    case GS_FLOAT64: return CompareAs<double>(actual, expected, tolerance);
    case GS_INT8: return CompareAs<int8_t>(actual, expected, tolerance);
    case GS_INT16: return CompareAs<int16_t>(actual, expected, tolerance);
    case GS_INT32: return CompareAs<int32_t>(actual, expected, tolerance);
    case GS_INT64: return CompareAs<int64_t>(actual, expected, tolerance);
    case GS_BOOL:
    case GS_UINT8: return CompareAs<uint8_t>(actual, expected, tolerance);
    case GS_UINT16: return CompareAs<uint16_t>(actual, expected, tolerance);
    case GS_UINT32: return CompareAs<uint32_t>(actual, expected, tolerance);
    case GS_UINT64: return CompareAs<uint64_t>(actual, expected, tolerance);
    default: Fail(GS_UNSUPPORTED, "cannot compare elements of ", TypeName(actual.type));
  }
}

Comparison Compare(const gs_port& port, const gs_tensor& actual, const gs_tensor& expected,
                   Tolerance tolerance) {
  if (!PortHas(port, kPortHoldsItems)) return Compare(actual, expected, tolerance);
  if (HasValue(actual) != HasValue(expected)) {
    return {kInfinity, HasValue(actual) ? "it has a value and should not" : "it has no value"};
  }
  if (!HasValue(actual)) return {};
  const std::vector<gs_tensor> got = UnpackItems(actual, port.item_type);
  const std::vector<gs_tensor> wanted = UnpackItems(expected, port.item_type);
  if (got.size() != wanted.size()) {
    return {kInfinity, StrCat("it has ", got.size(), " items and should have ", wanted.size())};
  }
  Comparison all;
  for (size_t i = 0; i < got.size(); ++i) {
    const Comparison one = Compare(got[i], wanted[i], tolerance);
    all.worst_error = std::max(all.worst_error, one.worst_error);
    if (all.mismatch.empty() && !one.mismatch.empty()) {
      all.mismatch = StrCat("item ", i, ": ", one.mismatch);
    }
  }
  return all;
}

}  // namespace gs::model
