// A tensor of counts as it lies in a file.
#include "arrays/count_tensor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "arrays/counts.hpp"
#include "gearshift/cpp/halves.hpp"
#include "gearshift/expert_load.h"

namespace gs::hotspot {
namespace {

template <typename Element, typename Convert = std::identity>
void DecodeAs(const std::byte* first, size_t stride, std::span<double> out, Convert convert = {}) {
  for (size_t i = 0; i < out.size(); ++i) {
    Element element{};
    std::memcpy(&element, first + i * stride * sizeof element, sizeof element);
    out[i] = static_cast<double>(convert(element));
  }
}

void DecodeNumbers(gs_type type, const std::byte* first, size_t stride, std::span<double> out) {
  switch (type) {
    case GS_INT8: return DecodeAs<int8_t>(first, stride, out);
    case GS_INT16: return DecodeAs<int16_t>(first, stride, out);
    case GS_INT32: return DecodeAs<int32_t>(first, stride, out);
    case GS_INT64: return DecodeAs<int64_t>(first, stride, out);
    case GS_UINT8: return DecodeAs<uint8_t>(first, stride, out);
    case GS_UINT16: return DecodeAs<uint16_t>(first, stride, out);
    case GS_UINT32: return DecodeAs<uint32_t>(first, stride, out);
    case GS_UINT64: return DecodeAs<uint64_t>(first, stride, out);
    case GS_FLOAT16: return DecodeAs<uint16_t>(first, stride, out, FromFloat16);
    case GS_BFLOAT16: return DecodeAs<uint16_t>(first, stride, out, FromBfloat16);
    case GS_FLOAT32: return DecodeAs<float>(first, stride, out);
    case GS_FLOAT64: return DecodeAs<double>(first, stride, out);
    default: Fail(GS_INVALID_ARGUMENT, "elements of type ", TypeName(type), " are not counts");
  }
}

}  // namespace

void DecodeCounts(gs_type type, const std::byte* first, size_t stride, std::span<double> out,
                  bool may_be_ids) {
  DecodeNumbers(type, first, stride, out);
  const auto is_count = [](double x) { return x >= 0 && x <= static_cast<double>(kMaxCount); };
  const auto is_id = [&](double x) { return x == kNoExpert || is_count(x); };
  const auto odd = std::ranges::find_if_not(out, is_count);
  if (odd == out.end() || (may_be_ids && std::ranges::all_of(out, is_id))) return;
  Fail(GS_INVALID_ARGUMENT, fmt::format("column {}: {} is {}", odd - out.begin(), *odd,
                                        *odd < 0 ? "negative" : "not a number from 0 to 2^53"));
}

CountTensor CountTensor::From(gs_type type, const gs_shape& shape, const gs_shape* strides) {
  Require(shape.rank == 2 || shape.rank == 3, "its shape is ", shape,
          "; expected [layers, experts] or [windows, layers, experts]");
  Require(ByteSize(type, shape) > 0, "its shape ", shape, " is empty");
  Require(strides == nullptr || strides->rank == shape.rank, "its strides do not match its shape");
  const auto axis = [&](size_t index) {
    const size_t stride =
        strides != nullptr ? strides->sizes[index] : ElementCount(shape, index + 1);
    const size_t size = shape.sizes[index];
    Require(stride <= kMaxTensorBytes / size, "its stride of ", static_cast<int64_t>(stride),
            " is out of range");
    return Axis{size, stride};
  };
  const bool has_windows = shape.rank == 3;
  const CountTensor tensor{type, has_windows, has_windows ? axis(0) : Axis{}, axis(shape.rank - 2),
                           axis(shape.rank - 1)};
  Require(tensor.windows.size <= kMaxTensorWindows && tensor.matrix_cells() <= GS_MAX_LOAD_CELLS,
          "its shape ", shape, " is beyond the limit of ", kMaxTensorWindows, " windows of ",
          GS_MAX_LOAD_CELLS, " cells");
  return tensor;
}

void CountTensor::ForEachMatrix(const std::function<const std::byte*(size_t)>& locate,
                                const MatrixVisitor& visit) const {
  std::vector<double> matrix(matrix_cells());
  for (size_t window = 0; window < windows.size; ++window) {
    const std::byte* first = locate(window);
    const std::string place = has_windows ? StrCat("window ", window, ", row ") : "row ";
    for (size_t layer = 0; layer < layers.size; ++layer) {
      const std::byte* source = first + layer * layers.stride * ElementBytes(type);
      const auto row = std::span(matrix).subspan(layer * columns.size, columns.size);
      WithContext([&] { DecodeCounts(type, source, columns.stride, row, may_be_ids); }, place,
                  layer);
    }
    visit(matrix);
  }
}

void CountTensor::ForEachMatrix(const std::byte* first, const MatrixVisitor& visit) const {
  ForEachMatrix([&](size_t window) { return first + window * windows.stride * ElementBytes(type); },
                visit);
}

ExpertWindows BareWindowsOf(const HostTensor& array) {
  CountTensor layout = CountTensor::From(array.type, array.shape);
  layout.may_be_ids = true;
  return layout.Windows([layout, first = array.bytes.data()](const MatrixVisitor& visit) {
    layout.ForEachMatrix(first, visit);
  });
}

}  // namespace gs::hotspot
