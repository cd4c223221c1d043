#include "builder/settings.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/numbers.hpp"

namespace gs::checkpoint {
namespace {

// clang-format off
// How the words begin that architectures use for their arithmetic.
constexpr std::string_view kArithmeticStems[] = {
    "act", "alibi", "attention", "attn", "bias", "bidirectional", "causal", "clamp", "clip", "dense",
    "dim", "emb", "eps", "expert", "factor", "ffn", "gate", "gating", "gelu", "head", "hidden", "kv",
    "layer", "logit", "lora", "mlp", "moe", "mrope", "multiplier", "mup", "nope", "norm", "pool",
    "position", "qk", "residual", "rope", "rotary", "rout", "scal", "scor", "sink", "sliding", "soft",
    "spars", "swiglu", "topk", "window"};

constexpr std::string_view kHarmlessParts[] = {
    // Of training, and of heads for other tasks.
    "dropout", "pdrop", "layerdrop", "_loss", "jitter", "initializer", "_init_", "checkpoint",
    "pooler_", "summary_", "sbert_",
    // Of what a run reports, and of how another runtime gets the same result.
    "output_attention", "output_hidden", "output_router", "output_scores", "implementation", "flash",
    // Of parts that would show in the tensors, none of which may stay unused.
    "attention_bias", "mlp_bias", "intermediate_size", "num_experts", "num_local_experts"};
// clang-format on

bool SpeaksOfArithmetic(std::string_view key) {
  const auto is_in_key = [&](std::string_view part) { return key.find(part) != key.npos; };
  if (key.starts_with('_') || std::ranges::any_of(kHarmlessParts, is_in_key)) return false;
  for (size_t word = 0; word < key.size(); ++word) {
    if (word > 0 && key[word - 1] != '_' && key[word - 1] != '.') continue;
    const auto begins_here = [&](std::string_view stem) {
      return key.substr(word).starts_with(stem);
    };
    if (std::ranges::any_of(kArithmeticStems, begins_here)) return true;
  }
  return false;
}

bool IsOff(const Json& value) { return value.empty() || value == false || value == 0; }

const Json* ChildOf(const Json& parent, std::string_view name) {
  if (parent.is_array()) {
    const std::optional<size_t> index = NumberFromText<size_t>(name);
    return index && *index < parent.size() ? &parent[*index] : nullptr;
  }
  const auto found = parent.find(std::string(name));
  return found != parent.end() ? &*found : nullptr;
}

}  // namespace

Settings::Settings(Json given, std::string place)
    : given_(std::move(given)), place_(std::move(place)) {
  Require(given_.is_null() || given_.is_object(), Describe(""), " must be an object");
}

void Settings::AddDefaults(const Json& defaults) {
  Require(defaults.is_object(), "the defaults of an architecture must be a JSON object");
  for (const auto& [key, value] : defaults.items()) defaults_.try_emplace(key, value);
}

const Json& Settings::Read(std::string_view key) {
  static const Json kAbsent;
  std::string_view name = key.substr(0, key.find('/'));
  read_.emplace(name);
  const Json* value = ChildOf(given_, name);
  if (const auto fallback = defaults_.find(name); value == nullptr && fallback != defaults_.end()) {
    value = &fallback->second;
  }
  while (value != nullptr && name.size() < key.size()) {
    key.remove_prefix(name.size() + 1);
    name = key.substr(0, key.find('/'));
    value = ChildOf(*value, name);
  }
  return value != nullptr ? *value : kAbsent;
}

double Settings::Positive(std::string_view key) {
  const Json& value = Read(key);
  Require(!value.is_null(), Describe(key), " is missing");
  Require(value.is_number() && value.get<double>() > 0, Describe(key), " must be a number above 0");
  return value.get<double>();
}

double Settings::Positive(std::string_view key, double fallback) {
  return Has(key) && Read(key) != 0 ? Positive(key) : fallback;
}

void Settings::RequireAllRead() const {
  RefuseUnread([](std::string_view) { return true; });
}

void Settings::RequireArithmeticRead() const { RefuseUnread(SpeaksOfArithmetic); }

void Settings::RefuseUnread(bool (*matters)(std::string_view key)) const {
  for (const auto& [key, value] : given_.items()) {
    RequireSupport(read_.contains(key) || IsOff(value) || !matters(key), Describe(key),
                   " is not handled in this architecture, and may change its results");
  }
}

gs_setting ToSetting(const Json& value) {
  if (value.is_null()) return {GS_SETTING_NONE, 0, 0, ""};
  if (value.is_boolean()) return {GS_SETTING_BOOLEAN, 0, value.get<bool>() ? 1.0 : 0.0, ""};
  if (value.is_number()) return {GS_SETTING_NUMBER, 0, value.get<double>(), ""};
  if (value.is_string()) {
    return {GS_SETTING_TEXT, 0, 0, value.get_ref<const std::string&>().c_str()};
  }
  return {value.is_array() ? GS_SETTING_LIST : GS_SETTING_OBJECT, 0,
          static_cast<double>(value.size()), ""};
}

}  // namespace gs::checkpoint
