#include "attributes.hpp"

#include <fmt/core.h>

#include <cmath>
#include <span>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::profile {
namespace {

constexpr size_t kMaxShownItems = 32;

Json ItemJson(int64_t number) { return number; }
Json ItemJson(const char* text) { return Shortened(text); }

// By way of its shortest text, or 0.1 would become 0.10000000149. JSON has no infinities.
Json ItemJson(float number) {
  const std::string text = fmt::format("{}", number);
  return std::isfinite(number) ? Json(Json::parse(text).get<double>()) : Json(text);
}

template <typename Item>
Json ListJson(const gs_attribute& attribute) {
  const std::span items(static_cast<const Item*>(attribute.values),
                        std::min(attribute.count, kMaxShownItems));
  Json list = Json::array();
  for (const Item& item : items) list.push_back(ItemJson(item));
  if (items.size() < attribute.count) list.push_back(StrCat("... of ", attribute.count));
  return list;
}

Json ValueJson(const gs_attribute& attribute) {
  switch (attribute.kind) {
    case GS_ATTRIBUTE_FLOAT: return ItemJson(*static_cast<const float*>(attribute.values));
    case GS_ATTRIBUTE_INT: return ItemJson(*static_cast<const int64_t*>(attribute.values));
    case GS_ATTRIBUTE_STRING: return ItemJson(static_cast<const char*>(attribute.values));
    case GS_ATTRIBUTE_FLOATS: return ListJson<float>(attribute);
    case GS_ATTRIBUTE_INTS: return ListJson<int64_t>(attribute);
    case GS_ATTRIBUTE_STRINGS: return ListJson<const char*>(attribute);
    case GS_ATTRIBUTE_TENSOR: {
      const auto& tensor = *static_cast<const gs_tensor*>(attribute.values);
      return StrCat(TypeName(tensor.type), tensor.shape);
    }
    default: return nullptr;
  }
}

}  // namespace

std::string Shortened(std::string_view text) {
  constexpr size_t kMaxShownBytes = 256;
  return StrCat(text.substr(0, kMaxShownBytes), text.size() > kMaxShownBytes ? "..." : "");
}

std::string AttributesText(const gs_node& node) {
  Json object = Json::object();
  for (const gs_attribute& attribute : std::span(node.attributes, node.attribute_count)) {
    if (object.size() == kMaxShownItems) break;
    object[Shortened(attribute.name)] = ValueJson(attribute);
  }
  return JsonText(object);
}

}  // namespace gs::profile
