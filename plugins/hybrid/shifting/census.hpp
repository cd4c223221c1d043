// Which shapes have been common lately, and so which deserve a gear. Its clock is the count of
// runs, so a quiet night costs no gear.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "shape_table.hpp"

namespace gs::hybrid {

struct GearBudget {
  size_t count = 0;
  size_t bytes = 0;
};

// Counts fade, and shapes are forgotten with them, so it holds a few thousand at most.
class ShapeCensus {
 public:
  explicit ShapeCensus(GearBudget budget) : budget_(budget) {}

  // Takes a run that went well. Tells whether Next or TakeSurplus may have news.
  bool Count(std::span<const gs_tensor> inputs);

  // Takes the shapes of earlier gears, the hottest first. They yield to any that runs bring.
  void Recall(std::span<const std::vector<gs_shape>> gears);

  // The hottest shapes that deserve a gear, and are likely to find room for one.
  std::optional<std::vector<gs_shape>> Next() const;

  // Takes the size of their gear. Returns the gears that give way to it, or nothing if it has no
  // room. Either way, Next passes over these shapes until things have changed.
  std::optional<std::vector<ShapeKey>> Admit(ShapeKey key, size_t bytes);

  // For shapes whose gear cannot be built.
  void Refuse(ShapeKey key);

  // A gear grows and shrinks with the number of runs that use it at once.
  void Resize(ShapeKey key, size_t bytes);

  // The gears that have gone cold, and the coldest of those beyond the budget.
  std::vector<ShapeKey> TakeSurplus();

  // The shapes that have a gear or are due for one, the hottest first.
  std::vector<std::vector<gs_shape>> Hottest() const;

 private:
  enum class Standing { kCounted, kGeared, kRefused };

  struct Entry {
    double heat = 0;
    uint64_t last_run = 0;
    double heat_before_last_run = 0;
    Standing standing = Standing::kCounted;
    size_t bytes = 0;              // Of its gear; 0 if none has been built.
    std::vector<gs_shape> shapes;  // Kept from the time when they are first due.
  };

  struct Ranked {
    double worth;
    ShapeKey key;
    const Entry* entry;
  };

  bool IsDue(const Entry& entry) const;
  void Fade();
  double WorthOf(const Entry& entry) const;
  // Those that pass the test, the coldest first.
  template <typename Test>
  std::vector<Ranked> Rank(const Test& test) const;
  std::vector<Ranked> RankGears() const;
  std::optional<std::vector<ShapeKey>> RoomFor(double worth, size_t bytes,
                                               std::span<const Ranked> gears) const;

  GearBudget budget_;
  std::unordered_map<ShapeKey, Entry> entries_;
  uint64_t runs_ = 0;
  double total_heat_ = 0;
  bool has_waiting_miss_ = false;  // Since the counts last faded.
};

}  // namespace gs::hybrid
