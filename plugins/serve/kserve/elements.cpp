#include "kserve/elements.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "gearshift/cpp/halves.hpp"

namespace gs::serve {
namespace {

template <typename Number>
void AppendElement(std::string& json, Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(number)) return void(json += R"("NaN")");
    if (std::isinf(number)) return void(json += number > 0 ? R"("Infinity")" : R"("-Infinity")");
  }
  std::array<char, 32> buffer{};
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  json += text;
  // Readers take "-0" for the integer 0, and may refuse a long integer.
  if (std::is_floating_point_v<Number> && text.find_first_of(".e") == text.npos) json += ".0";
}

void AppendElement(std::string& json, bool truth) { json += truth ? "true" : "false"; }
void AppendElement(std::string& json, Float16 half) { AppendElement(json, FromFloat16(half.bits)); }
void AppendElement(std::string& json, Bfloat16 half) {
  AppendElement(json, FromBfloat16(half.bits));
}

}  // namespace

const char* DatatypeOf(gs_type type) {
  switch (type) {
    case GS_BOOL: return "BOOL";
    case GS_INT8: return "INT8";
    case GS_INT16: return "INT16";
    case GS_INT32: return "INT32";
    case GS_INT64: return "INT64";
    case GS_UINT16: return "UINT16";
    case GS_UINT32: return "UINT32";
    case GS_UINT64: return "UINT64";
    case GS_FLOAT16: return "FP16";
    case GS_BFLOAT16: return "BF16";
    case GS_FLOAT32: return "FP32";
    case GS_FLOAT64: return "FP64";
    default: return "UINT8";
  }
}

void AppendElements(std::string& json, const gs_tensor& tensor) {
  json += '[';
  VisitElement(tensor.type, [&]<typename Element>(Element) {
    for (const Element element : Elements<const Element>(tensor)) {
      AppendElement(json, element);
      json += ',';
    }
  });
  if (json.back() == ',') json.pop_back();
  json += ']';
}

}  // namespace gs::serve
