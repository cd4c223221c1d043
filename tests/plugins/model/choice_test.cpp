// The choice of gears against brute force, and the line between a saving and noise.
#include "tuning/choice.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace gs::model {
namespace {

// Of the offers whose bits are set; -1 if they break a limit.
double SavingWithin(const std::vector<GearOffer>& offers, GearLimits limits, uint32_t members) {
  GearOffer all;
  size_t count = 0;
  for (size_t i = 0; i < offers.size(); ++i) {
    if ((members >> i & 1) == 0) continue;
    ++count;
    all.saving += offers[i].saving;
    all.own_bytes += offers[i].own_bytes;
    all.workspace_bytes = std::max(all.workspace_bytes, offers[i].workspace_bytes);
  }
  const bool fits = count <= limits.count && all.own_bytes + all.workspace_bytes <= limits.bytes;
  return fits ? all.saving : -1;
}

TEST(ChooseGears, SavesAsMuchAsBruteForce) {
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const uint64_t scale = seed % 2 == 0 ? 5 : 1000;  // The small one makes ties.
    std::vector<GearOffer> offers(random() % 11);
    for (GearOffer& offer : offers) {
      offer = {static_cast<double>(random() % scale), random() % (4 * scale), random() % scale};
    }
    GearLimits limits{.count = random() % 12};
    if (seed % 5 != 0) limits.bytes = random() % (8 * scale);

    double best = 0;
    for (uint32_t members = 0; members < 1U << offers.size(); ++members) {
      best = std::max(best, SavingWithin(offers, limits, members));
    }
    uint32_t chosen = 0;
    for (const size_t index : ChooseGears(offers, limits)) {
      chosen |= 1U << index;
      EXPECT_GT(offers[index].saving, 0) << "seed " << seed;
    }
    ASSERT_EQ(SavingWithin(offers, limits, chosen), best) << "seed " << seed;
  }
}

TEST(ChooseGears, PaysForOneWorkspace) {
  const std::vector<GearOffer> offers = {{3, 90, 5}, {5, 10, 60}, {3, 80, 5}};
  const std::vector<size_t> chosen = ChooseGears(offers, {3, 100});
  EXPECT_THAT(chosen, ::testing::ElementsAre(0, 2));
  EXPECT_EQ(MemoryOfGears(offers, chosen), 100);
}

// Where saving is proportional to memory, no set beats another.
TEST(ChooseGears, NearlyFillsTheBudgetInTheHardestCase) {
  std::mt19937 random(1);
  std::vector<GearOffer> offers(kMaxCandidates);
  for (GearOffer& offer : offers) {
    offer.own_bytes = 1 + random() % 1'000'000;
    offer.saving = static_cast<double>(offer.own_bytes);
  }
  const std::vector<size_t> chosen = ChooseGears(offers, {12, 7'000'000});
  EXPECT_LE(chosen.size(), 12);
  EXPECT_LE(MemoryOfGears(offers, chosen), 7'000'000);
  EXPECT_GT(MemoryOfGears(offers, chosen), 6'990'000);
}

// The difference of two times that are each now and then much too long.
std::vector<double> NoisySavings(std::mt19937& random, size_t rounds, double truth) {
  std::lognormal_distribution<double> delay;
  std::vector<double> savings(rounds);
  for (double& saving : savings) saving = truth + delay(random) - delay(random);
  return savings;
}

TEST(ProvenSaving, SeldomMistakesNoiseForOne) {
  std::mt19937 random(2);
  for (const size_t rounds : {kFewestRounds, size_t{50}, size_t{200}}) {
    size_t mistakes = 0;
    for (int i = 0; i < 2000; ++i) {
      mistakes += ProvenSaving(NoisySavings(random, rounds, 0), 1) != 0 ? 1 : 0;
    }
    EXPECT_LE(mistakes, 6) << rounds << " rounds";
  }
}

TEST(ProvenSaving, FindsOneUnderNoiseOfItsOwnSize) {
  std::mt19937 random(3);
  for (int i = 0; i < 100; ++i) EXPECT_NEAR(ProvenSaving(NoisySavings(random, 200, 2), 10), 2, 0.5);
}

TEST(ProvenSaving, NeedsEnoughRoundsAndMoreThanAHundredth) {
  EXPECT_EQ(ProvenSaving(std::vector<double>(kFewestRounds, 2), 100), 2);
  EXPECT_EQ(ProvenSaving(std::vector<double>(9, 2), 100), 0);  // One time in 512 by chance.
  EXPECT_EQ(ProvenSaving(std::vector<double>(200, 0.9), 100), 0);
  EXPECT_EQ(ProvenSaving(std::vector<double>(200, -5), 100), 0);
}

}  // namespace
}  // namespace gs::model
