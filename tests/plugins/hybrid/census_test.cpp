// Which shapes get gears under auto_gears, with builds that take no time.
#include "shifting/census.hpp"

#include <random>
#include <set>

#include "fixture.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "shifting/gear_note.hpp"

namespace gs::hybrid {
namespace {

constexpr size_t kMostGears = 128;
constexpr size_t kGearBytes = 1000;

class Traffic {
 public:
  explicit Traffic(size_t room_in_gears, size_t most = kMostGears)
      : census_({most, room_in_gears * kGearBytes}) {}

  // Returns the share of the runs that had a gear.
  double Run(int count, const std::function<int64_t()>& length) {
    int hits = 0;
    for (int run = 0; run < count; ++run) {
      const gs_tensor input = MakeTensor(GS_FLOAT32, MakeShape({1, length()}), nullptr);
      hits += gears_.contains(KeyOf({&input, 1})) ? 1 : 0;
      if (census_.Count({&input, 1})) Shift();
    }
    return static_cast<double>(hits) / count;
  }

  size_t gear_count() const { return gears_.size(); }
  int builds() const { return builds_; }

 private:
  void Shift() {
    for (const ShapeKey key : census_.TakeSurplus()) gears_.erase(key);
    while (const auto shapes = census_.Next()) {
      ++builds_;
      const auto leaving = census_.Admit(KeyOf(*shapes), kGearBytes);
      if (!leaving) continue;
      for (const ShapeKey key : *leaving) gears_.erase(key);
      gears_.insert(KeyOf(*shapes));
    }
  }

  ShapeCensus census_;
  std::set<ShapeKey> gears_;
  int builds_ = 0;
};

class Census : public ::testing::Test {
 protected:
  // Zipf's law over 60 lengths.
  std::function<int64_t()> Skewed(int64_t first) {
    std::discrete_distribution<int64_t> rank(60, 0.5, 60.5, [](double x) { return 1 / x; });
    return [this, first, rank]() mutable { return first + rank(random_); };
  }
  std::function<int64_t()> Even(int64_t first, int64_t count) {
    return [this, first, count] { return first + static_cast<int64_t>(random_() % count); };
  }
  std::function<int64_t()> Unique() {
    return [this] { return ++last_unique_; };
  }

  std::mt19937 random_{7};
  int64_t last_unique_ = 1000000;
};

TEST_F(Census, WithFewGearsRareShapesDoNotTrickleIn) {
  Traffic traffic(1000, 16);
  const auto mixed = [this] { return random_() % 10 == 0 ? Even(100, 100)() : Even(1, 4)(); };
  traffic.Run(500, mixed);
  const int early_builds = traffic.builds();
  EXPECT_GE(traffic.Run(3000, mixed), 0.85);
  EXPECT_EQ(traffic.builds(), early_builds);
}

TEST_F(Census, ThousandsOfShapesThatComeOnceGetNothingAndHideNothing) {
  Traffic traffic(1000);
  traffic.Run(2000, Unique());
  EXPECT_EQ(traffic.builds(), 0);
  for (const int64_t first : {1, 100, 200}) {
    traffic.Run(500, Skewed(first));
    EXPECT_GE(traffic.Run(300, Skewed(first)), 0.9) << "from " << first;
  }
  EXPECT_LE(traffic.gear_count(), kMostGears);
  traffic.Run(5200, Unique());
  EXPECT_EQ(traffic.gear_count(), 0) << "all have gone cold";
}

TEST_F(Census, AFullBudgetFollowsAChange) {
  Traffic traffic(4);
  traffic.Run(3000, Even(1, 4));
  traffic.Run(500, Even(10, 4));
  EXPECT_EQ(traffic.Run(100, Even(10, 4)), 1);
  EXPECT_EQ(traffic.gear_count(), 4);
  EXPECT_EQ(traffic.builds(), 8);
}

TEST_F(Census, EvenTrafficBeyondTheBudgetSeldomBuilds) {
  for (const int64_t shapes : {30, 200, 1000}) {
    Traffic traffic(20);
    traffic.Run(8000, Even(1, shapes));
    EXPECT_LE(traffic.gear_count(), 20);
    EXPECT_LE(traffic.builds(), 20 + 8000 / 100) << shapes << " shapes";
  }
}

TEST(GearNote, IsReadOnlyAsItWasWritten) {
  const std::vector<std::vector<gs_shape>> gears{{MakeShape({1, 5}), MakeShape({})},
                                                 {MakeShape({2, 7}), MakeShape({3})}};
  const std::string note = WriteGearNote(gears);
  EXPECT_EQ(ReadGearNote(note, 2), gears);
  EXPECT_THAT(ReadGearNote(note, 3), IsEmpty());
  EXPECT_THAT(ReadGearNote(note.substr(0, note.size() - 1), 2), IsEmpty());
  EXPECT_THAT(ReadGearNote("gears 2" + note.substr(7), 2), IsEmpty());
  EXPECT_THAT(ReadGearNote(note.substr(0, 8) + std::string(note.size() - 8, 'x'), 2), IsEmpty());
}

}  // namespace
}  // namespace gs::hybrid
