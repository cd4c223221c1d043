#include "kserve/json_tensor.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "kserve/elements.hpp"

namespace gs::serve {
namespace {

using JsonValue = simdjson::dom::element;

std::optional<double> RealOf(JsonValue value) {
  if (double number = 0; value.get(number) == simdjson::SUCCESS) return number;
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS) return std::nullopt;
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity") return std::numeric_limits<double>::infinity();
  if (text == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

template <typename Integer>
std::optional<Integer> IntegerOf(JsonValue value) {
  const auto fitted = [](auto whole) {
    return std::in_range<Integer>(whole) ? std::optional(static_cast<Integer>(whole))
                                         : std::nullopt;
  };
  if (int64_t whole = 0; value.get(whole) == simdjson::SUCCESS) return fitted(whole);
  if (uint64_t whole = 0; value.get(whole) == simdjson::SUCCESS) return fitted(whole);
  // Such as 3.0, as long as no digit can have been rounded away.
  double real = 0;
  if (value.get(real) != simdjson::SUCCESS || real != std::trunc(real) ||
      std::abs(real) >= 0x1p53) {
    return std::nullopt;
  }
  return fitted(static_cast<int64_t>(real));
}

// To the nearest, and ties to even.
template <typename Real>
Real Rounded(double number) {
  if constexpr (std::same_as<Real, Float16>) {
    return {std::bit_cast<uint16_t>(static_cast<_Float16>(number))};
  } else if constexpr (std::same_as<Real, Bfloat16>) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(number));
    return {static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
  } else {
    return static_cast<Real>(number);
  }
}

template <typename Element>
std::optional<Element> ElementOf(JsonValue value) {
  if constexpr (std::same_as<Element, bool>) {
    if (bool truth = false; value.get(truth) == simdjson::SUCCESS) return truth;
    const std::optional<uint8_t> digit = IntegerOf<uint8_t>(value);
    return digit && *digit <= 1 ? std::optional(*digit == 1) : std::nullopt;
  } else if constexpr (std::is_integral_v<Element>) {
    return IntegerOf<Element>(value);
  } else {
    const std::optional<double> real = RealOf(value);
    return real ? std::optional(Rounded<Element>(*real)) : std::nullopt;
  }
}

// It grows with what is there, so a shape alone takes no memory.
template <typename Element>
void AppendList(JsonValue list, size_t axis, HostTensor& tensor) {
  const auto append = [&](JsonValue value) {
    const std::optional<Element> element = ElementOf<Element>(value);
    const size_t offset = tensor.bytes.size();
    if (!element) {
      Fail(GS_INVALID_ARGUMENT, "element ", offset / sizeof(Element), " is not a value of ",
           DatatypeOf(tensor.type));
    }
    tensor.bytes.resize(offset + sizeof(Element));
    std::memcpy(&tensor.bytes[offset], &*element, sizeof(Element));
  };
  simdjson::dom::array items;
  if (list.get(items) != simdjson::SUCCESS) {
    Require(tensor.shape.rank == 0, "\"data\" is not a list, or its lists differ in depth");
    return append(list);
  }
  const bool is_nested =
      axis + 1 < tensor.shape.rank && items.begin() != items.end() && (*items.begin()).is_array();
  size_t count = 0;
  for (const JsonValue item : items) {
    is_nested ? AppendList<Element>(item, axis + 1, tensor) : append(item);
    ++count;
  }
  const size_t wanted = ElementCount(tensor.shape, axis, is_nested ? axis + 1 : GS_MAX_RANK);
  Require(count == wanted, "a list of \"data\" has ", count, " items, where the shape ",
          tensor.shape, " takes ", wanted);
}

}  // namespace

void ReadElements(simdjson::dom::element data, HostTensor& tensor) {
  VisitElement(tensor.type,
               [&]<typename Element>(Element) { AppendList<Element>(data, 0, tensor); });
}

}  // namespace gs::serve
