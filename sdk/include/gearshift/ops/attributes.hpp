// How an operator's definition reads its attributes. What it asks for is what the operator takes,
// so no list of valid names has to be kept beside the code.
#pragma once

#include <optional>
#include <vector>

#include "gearshift/cpp/node.hpp"

namespace gs::ops {

// What a definition has asked a node for.
struct AskedNames {
  std::vector<std::string_view> all;
  std::string_view missing;  // The first that is required and absent.
};

// A node without its tensors. Any Node converts to it.
class Attributes {
 public:
  Attributes(Node node) : node_(node) {}

  // Notes each name. One that is missing is then no error yet, as it may only be misspelt.
  Attributes(Node node, AskedNames& asked) : node_(node), asked_(&asked) {}

  std::string_view domain() const { return node_.get()->domain; }
  std::string_view op() const { return node_.op(); }
  int64_t opset() const { return node_.opset(); }
  bool is_microsoft() const { return domain() == "com.microsoft"; }
  bool is_fused() const { return domain() == "gearshift"; }

  bool Has(std::string_view name) const { return Ask(name).Has(name); }

  // For attributes that are valid, and change no result.
  void Ignore(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) Ask(name);
  }

  int64_t Int(std::string_view name) const { return Ask(name, true).Int(name, 0); }
  int64_t Int(std::string_view name, int64_t fallback) const {
    return Ask(name).Int(name, fallback);
  }
  std::optional<int64_t> OptionalInt(std::string_view name) const {
    return Has(name) ? std::optional(Int(name)) : std::nullopt;
  }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }

  float Float(std::string_view name, float fallback) const {
    return Ask(name).Float(name, fallback);
  }
  std::optional<float> OptionalFloat(std::string_view name) const {
    return Has(name) ? std::optional(Float(name, 0)) : std::nullopt;
  }

  std::string_view String(std::string_view name) const { return Ask(name, true).String(name, ""); }
  std::string_view String(std::string_view name, std::string_view fallback) const {
    return Ask(name).String(name, fallback);
  }

  // The place of a string among the choices, of which the first is the default.
  template <typename Enum>
  Enum Choice(std::string_view name, std::initializer_list<std::string_view> choices,
              gs_code refusal = GS_INVALID_ARGUMENT) const {
    return static_cast<Enum>(PlaceAmong(name, choices, refusal));
  }

  // These are empty, or null, if the attribute is absent.
  std::span<const int64_t> Ints(std::string_view name, bool required = false) const {
    return Ask(name, required).Ints(name);
  }
  std::span<const float> Floats(std::string_view name) const { return Ask(name).Floats(name); }
  std::span<const char* const> Strings(std::string_view name) const {
    return Ask(name).Strings(name);
  }
  const gs_tensor* Tensor(std::string_view name) const { return Ask(name).Tensor(name); }

 private:
  Node Ask(std::string_view name, bool required = false) const {
    const bool is_missing = required && !node_.Has(name);
    if (asked_ == nullptr) {
      Require(!is_missing, "attribute ", name, " is missing");
      return node_;
    }
    if (is_missing && asked_->missing.empty()) asked_->missing = name;
    if (std::count(asked_->all.begin(), asked_->all.end(), name) == 0) asked_->all.push_back(name);
    return node_;
  }

  size_t PlaceAmong(std::string_view name, std::initializer_list<std::string_view> choices,
                    gs_code refusal) const {
    const std::string_view value = String(name, *choices.begin());
    const auto* found = std::find(choices.begin(), choices.end(), value);
    if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
    std::string listed;
    for (const std::string_view& choice : choices) {
      if (!listed.empty()) listed += &choice == choices.end() - 1 ? " or " : ", ";
      listed += choice;
    }
    Fail(refusal, name, " is '", value, "', not ", listed);
  }

  Node node_;
  AskedNames* asked_ = nullptr;
};

}  // namespace gs::ops
