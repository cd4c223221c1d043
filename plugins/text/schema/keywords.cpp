#include "schema/keywords.hpp"

#include <algorithm>
#include <array>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/parse_json.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxSchemaBytes = size_t{1} << 20;
constexpr size_t kMaxSchemaParts = 30'000;
constexpr size_t kMaxSchemaKeys = 1024;

constexpr unsigned kNumberType = kIntegerType | kFractionType;
constexpr unsigned kSchemaType = kObjectType | kBooleanType;

struct Keyword {
  std::string_view name;
  unsigned holds;
  unsigned speaks_of;
};

constexpr auto kKeywords = std::to_array<Keyword>({
    {"type", kStringType | kArrayType, 0},
    {"enum", kArrayType, 0},
    {"const", kAnyType, 0},
    {"$ref", kStringType, 0},
    {"anyOf", kArrayType, 0},
    {"oneOf", kArrayType, 0},
    {"allOf", kArrayType, 0},
    {"properties", kObjectType, kObjectType},
    {"required", kArrayType, kObjectType},
    {"additionalProperties", kSchemaType, kObjectType},
    {"items", kSchemaType, kArrayType},
    {"prefixItems", kArrayType, kArrayType},
    {"minItems", kIntegerType, kArrayType},
    {"maxItems", kIntegerType, kArrayType},
    {"minLength", kIntegerType, kStringType},
    {"maxLength", kIntegerType, kStringType},
    {"pattern", kStringType, kStringType},
    {"format", kStringType, 0},
    {"minimum", kNumberType, kNumberType},
    {"maximum", kNumberType, kNumberType},
    {"exclusiveMinimum", kNumberType, kNumberType},
    {"exclusiveMaximum", kNumberType, kNumberType},
});

constexpr auto kAnnotations = std::to_array<std::string_view>(
    {"$schema", "$id", "$comment", "$defs", "definitions", "title", "description", "default",
     "examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator", "nullable",
     "contentEncoding", "contentMediaType"});

constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, unsigned>>({
    {"null", kNullType},
    {"boolean", kBooleanType},
    {"integer", kIntegerType},
    {"number", kNumberType},
    {"string", kStringType},
    {"array", kArrayType},
    {"object", kObjectType},
});

unsigned TypesNamed(const Schema& names) {
  unsigned types = 0;
  for (const Schema& name : names) {  // A string counts as a list of one.
    const auto* found = std::ranges::find_if(kTypeNames, [&](const auto& type) {
      return name.is_string() && name.get_ref<const std::string&>() == type.first;
    });
    Require(found != kTypeNames.end(), "there is no type ", name.dump());
    types |= found->second;
  }
  return types;
}

// Constraints hold "type" as bits.
unsigned AllowedTypes(const Schema& constraints) {
  return constraints.value("type", unsigned{kAnyType});
}

bool HasAny(const Schema& constraints, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return constraints.contains(name); });
}

// Key order does not count, as it would for two ordered objects.
bool IsListed(const Schema& values, const Schema& value) {
  return std::ranges::any_of(values, [&](const Schema& other) {
    return value.is_structured() ? nlohmann::json(value) == nlohmann::json(other) : value == other;
  });
}

// Both are objects, and one requires a property whose values the other rules out.
bool HaveDisjointTags(const Schema& one, const Schema& other) {
  if ((AllowedTypes(one) & AllowedTypes(other)) != kObjectType) return false;
  if (!one.contains("properties") || !other.contains("properties")) return false;
  return std::ranges::any_of(one.value("required", Schema::array()), [&](const Schema& name) {
    const auto constraints_in = [&](const Schema& schema) {
      return ConstraintsOf(schema["properties"].value(name.get<std::string>(), Schema(true)));
    };
    return AreDisjoint(constraints_in(one), constraints_in(other));
  });
}

size_t CountParts(const Schema& value) {
  size_t parts = 1;
  if (!value.is_structured()) return parts;
  for (const Schema& member : value) parts += CountParts(member);
  return parts;
}

}  // namespace

Schema ParseSchema(std::string_view json) {
  RequireSupport(json.size() <= kMaxSchemaBytes, "the schema has more than ", kMaxSchemaBytes,
                 " bytes");
  Schema schema = WithContext([&] { return ParseJson(json, kMaxSchemaKeys); }, "the schema");
  RequireSupport(CountParts(schema) <= kMaxSchemaParts, "the schema has more than ",
                 kMaxSchemaParts, " parts");
  return schema;
}

unsigned TypeOf(const Schema& value) {
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    return number == std::floor(number) ? kIntegerType : kFractionType;
  }
  if (value.is_number()) return kIntegerType;
  if (value.is_string()) return kStringType;
  if (value.is_boolean()) return kBooleanType;
  if (value.is_array()) return kArrayType;
  return value.is_object() ? kObjectType : kNullType;
}

Schema ConstraintsOf(const Schema& schema) {
  if (schema.is_boolean()) return schema.get<bool>() ? Schema::object() : Schema{{"type", 0U}};
  Require(schema.is_object(), "a schema must be an object or a boolean, not ", schema.type_name());
  Schema constraints = Schema::object();
  for (auto each = schema.begin(); each != schema.end(); ++each) {
    const std::string& name = each.key();
    if (std::ranges::count(kAnnotations, name) > 0 || name.starts_with("x-")) continue;
    if (name == "uniqueItems" && *each == false) continue;
    const auto* keyword = std::ranges::find(kKeywords, name, &Keyword::name);
    RequireSupport(keyword != kKeywords.end(), "the keyword ", Schema(name).dump(),
                   " is not supported");
    Require((TypeOf(*each) & keyword->holds) != 0, name, " cannot be this ", each->type_name());
    Require(keyword->holds != kIntegerType || *each >= 0, name, " cannot be negative");
    Require(name != "required" || std::ranges::all_of(*each, &Schema::is_string),
            "required must be a list of names");
    constraints[name] = name == "type" ? Schema(TypesNamed(*each)) : *each;
  }
  return constraints;
}

Schema Joined(Schema constraints, const Schema& more) {
  // What "additionalProperties" and "items" cover depends on the keywords beside them.
  for (const auto& group :
       {std::array{"properties", "additionalProperties"}, {"items", "prefixItems"}}) {
    RequireSupport(
        !HasAny(constraints, {group[0], group[1]}) || !HasAny(more, {group[0], group[1]}),
        "two schemas that both give ", group[0], " or ", group[1], " cannot be joined");
  }
  for (auto each = more.begin(); each != more.end(); ++each) {
    const std::string& name = each.key();
    if (!constraints.contains(name)) {
      constraints[name] = *each;
    } else if (name == "type") {
      constraints[name] = AllowedTypes(constraints) & AllowedTypes(more);
    } else if (name == "required") {
      constraints[name].insert(constraints[name].end(), each->begin(), each->end());
    } else {
      RequireSupport(constraints[name] == *each, "two schemas that both give ", name,
                     " cannot be joined");
    }
  }
  return constraints;
}

unsigned WantedTypes(const Schema& constraints) {
  if (constraints.contains("type")) return AllowedTypes(constraints);
  unsigned types = 0;
  for (const Keyword& keyword : kKeywords) {
    if (constraints.contains(keyword.name)) types |= keyword.speaks_of;
  }
  return types != 0 ? types : kAnyType;
}

Schema ListedValues(const Schema& constraints) {
  if (!HasAny(constraints, {"const", "enum"})) return nullptr;
  Schema values = Schema::array();
  const bool is_const = constraints.contains("const");
  for (const Schema& value :
       is_const ? Schema::array({constraints["const"]}) : constraints["enum"]) {
    if ((TypeOf(value) & AllowedTypes(constraints)) == 0) continue;
    if (is_const && constraints.contains("enum") && !IsListed(constraints["enum"], value)) continue;
    for (const Keyword& keyword : kKeywords) {
      RequireSupport(
          (keyword.speaks_of & TypeOf(value)) == 0 || !constraints.contains(keyword.name),
          keyword.name, " is not supported beside enum or const");
    }
    values.push_back(value);
  }
  return values;
}

bool AreDisjoint(const Schema& constraints, const Schema& others) {
  if ((AllowedTypes(constraints) & AllowedTypes(others)) == 0) return true;
  const Schema values = ListedValues(constraints);
  const Schema other_values = ListedValues(others);
  if (values.is_null() || other_values.is_null()) {
    return HaveDisjointTags(constraints, others) || HaveDisjointTags(others, constraints);
  }
  return std::ranges::none_of(values,
                              [&](const Schema& value) { return IsListed(other_values, value); });
}

}  // namespace gs::text
