// From measurements to gears. Nothing here runs a model or reads a clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace gs::model {

inline constexpr size_t kMaxCandidates = 200;

// With fewer, a gear that won every round could still have been lucky.
inline constexpr size_t kFewestRounds = 12;

double Median(std::vector<double> values);

// Takes what the gear saved in each round. Returns their median, or zero unless a sign test is
// 99.9% sure that the true one is above a hundredth of the fallback's time. Less than that can come
// from where the memory happens to lie, which no number of rounds averages out.
double ProvenSaving(std::vector<double> savings_ms, double fallback_ms);

struct GearOffer {
  double saving = 0;
  uint64_t workspace_bytes = 0;  // Gears share one workspace, sized for the neediest.
  uint64_t own_bytes = 0;
};

struct GearLimits {
  size_t count = 0;
  uint64_t bytes = std::numeric_limits<uint64_t>::max();
};

uint64_t MemoryOfGears(std::span<const GearOffer> offers, std::span<const size_t> chosen);

// The positions, in order, of the offers that save the most within the limits. One that saves
// nothing is never chosen. It is exact, unless hundreds of sets of one size are each the best for
// their memory; those are then thinned. There are at most kMaxCandidates offers.
std::vector<size_t> ChooseGears(std::span<const GearOffer> offers, GearLimits limits);

}  // namespace gs::model
