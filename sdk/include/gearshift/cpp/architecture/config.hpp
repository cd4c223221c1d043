// A checkpoint's settings, as an architecture reads them. A value of the wrong kind is refused.
#pragma once

#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "gearshift/draft/architecture.h"

namespace gs::arch {

// A `fallback` stands for a setting that is null or absent. Defaults stand only for absent ones.
class Config {
 public:
  static constexpr int64_t kMaxSize = int64_t{1} << 24;
  static constexpr int64_t kMaxLayers = 1024;

  explicit Config(gs_graph_builder* builder) : builder_(builder) {}

  void Defaults(const char* json) const { Check(builder_->add_defaults(builder_, json)); }

  bool Has(const std::string& key) const { return Read(key).kind != GS_SETTING_NONE; }

  int64_t Size(const std::string& key) const { return Whole(key, 1, kMaxSize); }
  int64_t Size(const std::string& key, int64_t fallback) const {
    return Has(key) ? Size(key) : fallback;
  }

  // Unlike a size it may be 0, which is also its fallback.
  int64_t Count(const std::string& key) const { return Has(key) ? Whole(key, 0, INT32_MAX) : 0; }

  int64_t Layers() const { return Whole("num_hidden_layers", 1, kMaxLayers); }
  int64_t Context() const { return Whole("max_position_embeddings", 1, INT32_MAX); }

  float Positive(const std::string& key) const {
    const double number = Read(key, GS_SETTING_NUMBER, "a number").number;
    Require(number > 1e-30 && number < 1e30, "the setting ", key, " must be a number above 0");
    return static_cast<float>(number);
  }
  float Positive(const std::string& key, float fallback) const {
    return Has(key) ? Positive(key) : fallback;
  }

  bool Flag(const std::string& key, bool fallback = false) const {
    return Has(key) ? Read(key, GS_SETTING_BOOLEAN, "true or false").number != 0 : fallback;
  }

  std::string_view Text(const std::string& key, std::string_view fallback = "") const {
    return Has(key) ? Read(key, GS_SETTING_TEXT, "text").text : fallback;
  }

  // Of a list or an object.
  int64_t Length(const std::string& key) const {
    const gs_setting setting = Read(key);
    Require(setting.kind == GS_SETTING_NONE || setting.kind >= GS_SETTING_LIST, "the setting ", key,
            " must be a list");
    return static_cast<int64_t>(setting.number);
  }

  // The name that gearshift.BlockLinear has for one of transformers' activations.
  const char* Activation(const std::string& key) const {
    static constexpr std::pair<std::string_view, const char*> kNames[] = {
        {"silu", "silu"},           {"swish", "silu"},         {"gelu", "gelu"},
        {"gelu_python", "gelu"},    {"gelu_new", "gelu_tanh"}, {"gelu_pytorch_tanh", "gelu_tanh"},
        {"gelu_fast", "gelu_tanh"}, {"relu", "relu"},          {"tanh", "tanh"}};
    for (const auto& [theirs, ours] : kNames) {
      if (Text(key) == theirs) return ours;
    }
    Fail(GS_UNSUPPORTED, "the setting ", key, " is '", Text(key), "', which is not supported");
  }

  // For a setting of which one value alone is handled.
  void Expect(const std::string& key, std::string_view value) const {
    RequireSupport(Text(key, value) == value, "the setting ", key, " is '", Text(key),
                   "', and only '", value, "' is supported");
  }
  void ExpectFlag(const std::string& key, bool value) const {
    RequireSupport(Flag(key, value) == value, "the setting ", key, " is supported only if it is ",
                   value ? "true" : "false");
  }

  // For settings that change no result.
  void Ignore(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) Read(key);
  }

 private:
  gs_setting Read(const std::string& key) const {
    gs_setting setting{};
    Check(builder_->read_setting(builder_, key.c_str(), &setting));
    return setting;
  }

  gs_setting Read(const std::string& key, gs_setting_kind kind, const char* wanted) const {
    const gs_setting setting = Read(key);
    Require(setting.kind != GS_SETTING_NONE, "the setting ", key, " is missing");
    Require(setting.kind == kind, "the setting ", key, " must be ", wanted);
    return setting;
  }

  int64_t Whole(const std::string& key, int64_t least, int64_t most) const {
    const double number = Read(key, GS_SETTING_NUMBER, "a number").number;
    Require(number >= static_cast<double>(least) && number <= static_cast<double>(most) &&
                number == std::floor(number),
            "the setting ", key, " must be a whole number from ", least, " to ", most);
    return static_cast<int64_t>(number);
  }

  gs_graph_builder* builder_;
};

}  // namespace gs::arch
