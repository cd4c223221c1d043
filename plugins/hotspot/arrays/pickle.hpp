// Python's pickle format, read as plain data. A call is recorded, never made.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gs::hotspot {

inline constexpr size_t kMaxPickleBytes = size_t{128} << 20;
inline constexpr size_t kMaxPickleOpcodes = size_t{1} << 24;
inline constexpr size_t kMaxPickleContainers = size_t{1} << 21;
inline constexpr size_t kMaxPickleStack = size_t{1} << 20;
inline constexpr size_t kMaxSearchedDictKeys = 256;

// Containers are referred to by number, so neither a cycle nor deep nesting makes anything recurse.
struct PickleValue {
  enum Kind : uint8_t {
    kOther,  // None, a float or bytes: no reader needs their values.
    kInteger,
    kText,
    kName,  // Of a class or a function.
    kTuple,
    kList,
    kDict,
    kCall,         // A name, applied to items.
    kPersistentId  // Items that stand for an object kept outside the pickle.
  };

  Kind kind = kOther;
  uint32_t extra = 0;  // The length of a text, or the index of a name.
  int64_t number = 0;  // An integer, the offset of a text, or the index of a container.
};

class Pickle {
 public:
  // Protocols 2 to 5. Refuses a name, such as "collections.OrderedDict", that is not listed.
  Pickle(std::string bytes, std::span<const std::string_view> allowed_names);

  PickleValue root() const { return root_; }

  // These refuse a value of another kind, calling it `what`.
  static int64_t Integer(PickleValue value, std::string_view what);
  std::string_view Text(PickleValue value, std::string_view what) const;
  std::span<const PickleValue> Sequence(PickleValue value, std::string_view what) const;

  // Of a name or a call; otherwise empty.
  std::string_view Name(PickleValue value) const;

  // Of any container, call or persistent id. A dict's keys and values alternate.
  std::span<const PickleValue> Items(PickleValue value) const { return containers_[value.number]; }

  // Nothing if the key is absent, or if this is no dict.
  std::optional<PickleValue> Find(PickleValue dict, std::string_view key) const;

 private:
  class Interpreter;

  std::string bytes_;
  std::span<const std::string_view> names_;
  std::deque<std::vector<PickleValue>> containers_;
  PickleValue root_;
};

}  // namespace gs::hotspot
