// Frequencies are worked out in float32, as transformers does, since positions magnify their
// errors.
#include "builder/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gs::checkpoint {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

// Lengths of the context, in tokens.
struct RopeLengths {
  double original;  // Of the first training.
  double most;
};

std::vector<float> PlainFrequencies(double theta, int64_t size) {
  std::vector<float> frequencies(size / 2);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(size);
    frequencies[pair] = 1 / std::pow(static_cast<float>(theta), exponent);
  }
  return frequencies;
}

void DivideAll(Rope& rope, double factor) {
  for (float& frequency : rope.frequencies) frequency /= static_cast<float>(factor);
}

void DivideEach(Rope& rope, Settings& given, const char* key) {
  Require(given.Read(key).size() == rope.frequencies.size(), given.Describe(key), " must list ",
          rope.frequencies.size(), " numbers");
  for (size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
    rope.frequencies[pair] /= static_cast<float>(given.Positive(StrCat(key, '/', pair)));
  }
}

// From the frequency itself at 0, to the frequency divided by the factor at 1.
float Slowed(float frequency, double factor, double share) {
  return static_cast<float>(frequency * std::lerp(1.0, 1 / factor, std::clamp(share, 0.0, 1.0)));
}

void ScaleAsLlama3(Rope& rope, Settings& given, const RopeLengths& lengths) {
  const double factor = given.Positive("factor");
  const double low = given.Positive("low_freq_factor");
  const double high = given.Positive("high_freq_factor");
  Require(low <= high, given.Describe("low_freq_factor"), " is above high_freq_factor");
  for (float& frequency : rope.frequencies) {
    const double turns = lengths.original * frequency / kFullTurn;
    frequency = Slowed(frequency, factor, turns < high ? (high - turns) / (high - low) : 0);
  }
}

double YarnScale(double factor, double strength) {
  return factor > 1 ? 0.1 * strength * std::log(factor) + 1 : 1;
}

void ScaleAsYarn(Rope& rope, Settings& given, const RopeLengths& lengths, double theta) {
  const double factor = given.Positive("factor", lengths.most / lengths.original);
  const auto size = static_cast<double>(2 * rope.frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return size * std::log(lengths.original / (turns * kFullTurn)) / (2 * std::log(theta));
  };
  double low = pair_that_turns(given.Positive("beta_fast", 32));
  double high = pair_that_turns(given.Positive("beta_slow", 1));
  if (given.Get("truncate", true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, size - 1);
  const double span = high != low ? high - low : 0.001;
  for (size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
    rope.frequencies[pair] =
        Slowed(rope.frequencies[pair], factor, (static_cast<double>(pair) - low) / span);
  }

  const double strength = given.Positive("mscale", 0);
  const double all_strength = given.Positive("mscale_all_dim", 0);
  rope.all_dimensions_scale = YarnScale(factor, all_strength);
  rope.magnitude = given.Positive("attention_factor",
                                  strength > 0 && all_strength > 0
                                      ? YarnScale(factor, strength) / rope.all_dimensions_scale
                                      : YarnScale(factor, 1));
  rope.reach = factor * lengths.original;
}

void ScaleAsLongRope(Rope& rope, Settings& given, const RopeLengths& lengths) {
  DivideEach(rope, given, "short_factor");
  given.Read("long_factor");
  const double factor = given.Positive("factor", lengths.most / lengths.original);
  rope.magnitude =
      given.Positive("attention_factor",
                     factor > 1 ? std::sqrt(1 + std::log(factor) / std::log(lengths.original)) : 1);
  rope.limit = lengths.original;
}

void ScaleRope(Rope& rope, Settings& given, const RopeLengths& lengths, double theta) {
  if (rope.kind == "default") {
    given.Read("factor");
  } else if (rope.kind == "linear") {
    DivideAll(rope, given.Positive("factor"));
  } else if (rope.kind == "proportional") {
    DivideAll(rope, given.Positive("factor", 1));
  } else if (rope.kind == "dynamic") {
    given.Read("factor");
    rope.limit = lengths.most;
  } else if (rope.kind == "llama3") {
    ScaleAsLlama3(rope, given, lengths);
  } else if (rope.kind == "yarn") {
    ScaleAsYarn(rope, given, lengths, theta);
  } else if (rope.kind == "longrope") {
    ScaleAsLongRope(rope, given, lengths);
  } else {
    Fail(GS_UNSUPPORTED, given.Describe("rope_type"), " is '", rope.kind,
         "', which is not supported");
  }
}

// Gemma 3's layers with a window have a theta of their own, and no scaling.
Settings RopeParameters(Settings& settings, bool has_window, bool is_local) {
  const bool is_older = !settings.Read("rope_scaling").empty();
  const std::string by_type =
      StrCat("rope_parameters/", has_window ? "sliding" : "full", "_attention");
  const bool is_by_type = settings.Has("rope_parameters/full_attention") ||
                          settings.Has("rope_parameters/sliding_attention");
  if (is_local && !is_by_type) return Settings(nullptr);
  std::string key = is_by_type ? by_type : "rope_parameters";
  if (is_older && !is_local) key = "rope_scaling";
  return Settings(settings.Read(key), key + '/');
}

}  // namespace

Rope ReadRope(Settings& settings, int64_t head_size, bool has_window) {
  constexpr int64_t kMaxHeadSize = 1 << 16;
  Require(head_size >= 2 && head_size <= kMaxHeadSize, "a head of ", head_size, " cannot turn");
  const double local_theta = settings.Positive("rope_local_base_freq", 0);
  const double usual_theta = settings.Positive("rope_theta", 10000);
  const bool is_local = has_window && local_theta > 0;
  Settings given = RopeParameters(settings, has_window, is_local);
  const double theta = given.Positive("rope_theta", is_local ? local_theta : usual_theta);
  const double part =
      given.Positive("partial_rotary_factor", settings.Positive("partial_rotary_factor", 1));
  Require(part <= 1, "the setting partial_rotary_factor must be at most 1");
  const double most = settings.Positive("max_position_embeddings");
  const char* original = "original_max_position_embeddings";
  const RopeLengths lengths{settings.Positive(original, given.Positive(original, most)), most};

  Rope rope;
  rope.kind = given.Get("rope_type", given.Get<std::string>("type", "default"));
  // Phi-3's first files had other names for it.
  if (rope.kind == "su" || (rope.kind == "yarn" && given.Has("short_factor"))) {
    rope.kind = "longrope";
  }
  const auto turned = static_cast<int64_t>(static_cast<double>(head_size) * part);
  const bool is_proportional = rope.kind == "proportional";
  Require(is_proportional || turned % 2 == 0, turned, " elements of a head do not make pairs");
  rope.frequencies = PlainFrequencies(theta, is_proportional ? head_size : turned);
  std::fill(rope.frequencies.begin() + turned / 2, rope.frequencies.end(), 0.0F);
  ScaleRope(rope, given, lengths, theta);
  if (given.Has("divisors")) DivideEach(rope, given, "divisors");  // GGUF's form of llama3.

  given.Read("finetuned");
  given.RequireAllRead();
  const auto is_finite = [](float frequency) { return std::isfinite(frequency); };
  Require(std::ranges::all_of(rope.frequencies, is_finite) && std::isfinite(rope.magnitude),
          "the settings of rope give frequencies that are not finite");
  return rope;
}

}  // namespace gs::checkpoint
