#include "sampling/lottery.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

namespace gs::text {
namespace {

// The width that every processor has, so that a seed draws alike whatever the instruction set.
constexpr size_t kLanes = 4;
using Lanes = float __attribute__((vector_size(4 * kLanes)));
using LaneBits = uint32_t __attribute__((vector_size(4 * kLanes)));

constexpr size_t kBlockWeights = 64;

Lanes LoadLanes(const float* from) {
  Lanes lanes;
  std::memcpy(&lanes, from, sizeof(lanes));
  return lanes;
}

void StoreLanes(Lanes lanes, float* to) { std::memcpy(to, &lanes, sizeof(lanes)); }

Lanes Larger(Lanes a, Lanes b) { return a > b ? a : b; }

// For x up to 0, to a few parts in a million. It is exactly 1 at 0, and 0 far below.
Lanes PowerOfTwo(Lanes x) {
  constexpr float kLeast = -100;
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Lanes rounded = x + kRounder;
  const Lanes rest = (x - (rounded - kRounder)) * std::numbers::ln2_v<float>;
  const Lanes tail = 1.0F / 6 + rest * (1.0F / 24 + rest * (1.0F / 120));
  const Lanes series = 1 + rest * (1 + rest * (0.5F + rest * tail));
  const LaneBits bits = std::bit_cast<LaneBits>(series) + (std::bit_cast<LaneBits>(rounded) << 23);
  return x > kLeast ? std::bit_cast<Lanes>(bits) : Lanes{};
}

double Uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// The place of the first that is as likely.
size_t FirstEqual(const Head& head, size_t place) {
  return std::ranges::find(head.logits, head.logits[place]) - head.logits.begin();
}

}  // namespace

// For top-p, a draw stands if the likelier tokens hold less than p together. Otherwise it and all
// below it are outside the nucleus, and the next draw is among the rest.
size_t Lottery::Draw(std::span<const float> logits, const Odds& odds, std::mt19937_64& random) {
  Weigh(logits, odds.temperature);
  double mass = KeepAbove(0);
  const double nucleus = odds.top_p * mass;
  if (odds.min_p > 0) mass = KeepAbove(std::nextafter(static_cast<float>(odds.min_p), 0.0F));
  while (true) {
    const size_t index = Locate(mass * Uniform(random));
    if (odds.top_p >= 1) return index;
    mass = KeepAbove(weights_[index]);
    if (mass < nucleus || mass == 0) return index;
  }
}

// A point is drawn on the head's weights and on a bound for the tail's, which log_sum gives. If it
// lands on nothing, or on a token that is cut off, any fresh draw leaves the odds exact.
size_t Lottery::Draw(std::span<const float> logits, const Head& head, const Odds& odds,
                     std::mt19937_64& random) {
  constexpr double kRounding = 1e-4;
  const double largest = head.logits[0];
  double unscaled_tail = std::exp(head.log_sum - largest) * (1 + kRounding);
  double least = 1;
  mass_before_.assign(1, 0);
  for (const float logit : head.logits) {
    least = std::exp((logit - largest) / odds.temperature);
    mass_before_.push_back(mass_before_.back() + least);
    unscaled_tail -= std::exp(logit - largest);
  }
  const double mass = mass_before_.back();
  const double cooling = std::exp((head.logits.back() - largest) * (1 / odds.temperature - 1));
  const double most = mass + std::max(unscaled_tail, 0.0) * cooling;
  const double above_tail = mass_before_[FirstEqual(head, head.ids.size() - 1)];
  const bool has_tail = least >= odds.min_p && (above_tail == 0 || above_tail < odds.top_p * most);

  while (true) {
    const double point = Uniform(random) * (has_tail ? most : mass);
    const size_t place = std::ranges::upper_bound(mass_before_, point) - mass_before_.begin() - 1;
    if (place < head.ids.size()) {
      const double above = mass_before_[FirstEqual(head, place)];
      if (above == 0) return head.ids[place];
      const double weight = mass_before_[place + 1] - mass_before_[place];
      if (weight < odds.min_p || above >= odds.top_p * most) continue;
      if (above < odds.top_p * mass) return head.ids[place];
    }
    const std::optional<size_t> index = SettleInRow(logits, head, odds, place, point - mass);
    return index ? *index : Draw(logits, odds, random);
  }
}

// For a point at a place of the head, or so far beyond it. Nothing if it is cut off.
std::optional<size_t> Lottery::SettleInRow(std::span<const float> logits, const Head& head,
                                           const Odds& odds, size_t place, double beyond) {
  Weigh(logits, odds.temperature);
  for (const int32_t id : head.ids) weights_[id] = 0;
  const double tail = KeepAbove(0);
  const double nucleus = odds.top_p * (mass_before_.back() + tail);
  if (place < head.ids.size()) {
    if (mass_before_[FirstEqual(head, place)] >= nucleus) return std::nullopt;
    return head.ids[place];
  }
  if (beyond >= tail) return std::nullopt;
  const size_t index = Locate(beyond);
  if (weights_[index] < odds.min_p) return std::nullopt;
  if (odds.top_p >= 1) return index;
  const auto is_likelier = [&](float logit) { return logit > logits[index]; };
  const double above =
      mass_before_[std::ranges::count_if(head.logits, is_likelier)] + KeepAbove(weights_[index]);
  if (above > 0 && above >= nucleus) return std::nullopt;
  return index;
}

void Lottery::Weigh(std::span<const float> logits, double temperature) {
  block_sums_.resize((logits.size() - 1) / kBlockWeights + 1);
  weights_.resize(block_sums_.size() * kBlockWeights);
  std::fill(std::ranges::copy(logits, weights_.begin()).out, weights_.end(), -INFINITY);

  float* const weights = weights_.data();
  const size_t count = weights_.size();
  Lanes most = LoadLanes(weights);
  for (size_t i = 0; i < count; i += 4 * kLanes) {
    const auto part = [&](size_t number) { return LoadLanes(weights + i + number * kLanes); };
    most = Larger(most, Larger(Larger(part(0), part(1)), Larger(part(2), part(3))));
  }
  const float largest = std::ranges::max(std::bit_cast<std::array<float, kLanes>>(most));
  const auto scale = static_cast<float>(std::numbers::log2e / temperature);
  for (size_t i = 0; i < count; i += kLanes) {
    StoreLanes(PowerOfTwo((LoadLanes(weights + i) - largest) * scale), weights + i);
  }
}

// Returns the sum of what is left.
double Lottery::KeepAbove(float floor) {
  double mass = 0;
  float* weights = weights_.data();
  for (float& block_sum : block_sums_) {
    Lanes sums{};
    for (size_t i = 0; i < kBlockWeights; i += kLanes, weights += kLanes) {
      const Lanes all = LoadLanes(weights);
      const Lanes kept = all > floor ? all : Lanes{};
      StoreLanes(kept, weights);
      sums += kept;
    }
    block_sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    mass += block_sum;
  }
  return mass;
}

size_t Lottery::Locate(double mass) const {
  // Rounding may leave a little over at the end, which goes to the last one that has any weight.
  const auto walk = [&mass](std::span<const float> parts) {
    size_t last = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (mass < parts[i]) return i;
      mass -= parts[i];
      if (parts[i] > 0) last = i;
    }
    mass = INFINITY;
    return last;
  };
  const size_t first = walk(block_sums_) * kBlockWeights;
  return first + walk(std::span(weights_).subspan(first, kBlockWeights));
}

}  // namespace gs::text
