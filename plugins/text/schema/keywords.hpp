// Reads a schema's keywords: which are known, what they hold, and how two schemas join.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace gs::text {

using Schema = nlohmann::ordered_json;  // Properties are written in the order that it gives.

// Bits.
enum JsonTypes : unsigned {
  kNullType = 1,
  kBooleanType = 2,
  kIntegerType = 4,
  kFractionType = 8,
  kStringType = 16,
  kArrayType = 32,
  kObjectType = 64,
  kAnyType = 127
};

// It refuses one that is too large or too deep.
Schema ParseSchema(std::string_view json);

// The keywords that constrain a value, as an object. It refuses one that cannot be enforced, or
// that holds the wrong kind of value. The schema `false` becomes one with no types.
Schema ConstraintsOf(const Schema& schema);

// The constraints of both. It refuses two that cannot be written as one.
Schema Joined(Schema constraints, const Schema& more);

// Those of "type". Without it, a schema is taken to want the types that its keywords speak of.
unsigned WantedTypes(const Schema& constraints);
unsigned TypeOf(const Schema& value);

// True if it is plain to see that no value satisfies both.
bool AreDisjoint(const Schema& constraints, const Schema& others);

// The values of "const" or "enum" that have an allowed type, or null if there is neither.
Schema ListedValues(const Schema& constraints);

}  // namespace gs::text
