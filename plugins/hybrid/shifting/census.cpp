#include "shifting/census.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gs::hybrid {
namespace {

// Heat is a count of runs that halves in 512 runs.
constexpr uint64_t kRunsPerFade = 64;
constexpr double kFade = 0.917;
constexpr double kRunsRemembered = kRunsPerFade / (1 - kFade);

constexpr double kDueHeat = 1.5;  // Twice within a half-life.
constexpr double kForgottenHeat = 0.3;
constexpr double kLongestLull = 512;
constexpr uint64_t kRunsUntilCold = 4096;
constexpr uint64_t kRunsPerReview = 1024;

// A gear gives way only to a lead of this many standard deviations, or else traffic that is spread
// evenly over more shapes than fit would compile all the time.
constexpr double kLeastLead = 3;

}  // namespace

// Shapes must also have a quarter of a gear's even share of the traffic. Otherwise the rare ones
// would trickle in for hours, and the memory would not settle.
bool ShapeCensus::IsDue(const Entry& entry) const {
  const double share = total_heat_ / static_cast<double>(4 * budget_.count);
  return entry.standing == Standing::kCounted && entry.heat >= std::max(kDueHeat, share);
}

bool ShapeCensus::Count(std::span<const gs_tensor> inputs) {
  Entry& entry = entries_[KeyOf(inputs)];
  const bool was_due = IsDue(entry);
  entry.heat_before_last_run = entry.heat;
  entry.heat += 1;
  total_heat_ += 1;
  entry.last_run = ++runs_;
  if (IsDue(entry) && entry.shapes.empty()) entry.shapes = ShapesOf(inputs);
  has_waiting_miss_ |= was_due;

  const bool becomes_due = IsDue(entry) && !was_due;
  if (runs_ % kRunsPerFade != 0) return becomes_due;
  Fade();
  return std::exchange(has_waiting_miss_, false) || becomes_due || runs_ % kRunsPerReview == 0;
}

void ShapeCensus::Fade() {
  total_heat_ *= kFade;
  for (auto& [key, entry] : entries_) entry.heat *= kFade;
  std::erase_if(entries_, [](const auto& each) {
    return each.second.standing != Standing::kGeared && each.second.heat < kForgottenHeat;
  });
}

void ShapeCensus::Recall(std::span<const std::vector<gs_shape>> gears) {
  // Enough to stay due for one half-life.
  double heat = 2 * kDueHeat;
  for (const std::vector<gs_shape>& shapes : gears) {
    entries_[KeyOf(shapes)] = {.heat = heat, .last_run = runs_, .shapes = shapes};
    heat = std::nextafter(heat, 0);
  }
}

// A change of traffic shows long before the old counts have faded. Shapes that none of the last n
// runs had are unlikely to be more than 3 in n, however hot they were. If their old rate would have
// brought that many, and the absence is too long for a lull, they are gone.
double ShapeCensus::WorthOf(const Entry& entry) const {
  const auto absence = static_cast<double>(runs_ - entry.last_run + 1);
  const double most = 3 * kRunsRemembered / absence;
  const bool is_gone = absence > kLongestLull && entry.heat_before_last_run > most;
  return is_gone ? 0 : std::min(entry.heat, most);
}

template <typename Test>
std::vector<ShapeCensus::Ranked> ShapeCensus::Rank(const Test& test) const {
  std::vector<Ranked> ranked;
  for (const auto& [key, entry] : entries_) {
    if (test(entry)) ranked.push_back({WorthOf(entry), key, &entry});
  }
  std::ranges::sort(ranked, {}, &Ranked::worth);
  return ranked;
}

std::vector<ShapeCensus::Ranked> ShapeCensus::RankGears() const {
  return Rank([](const Entry& entry) { return entry.standing == Standing::kGeared; });
}

std::optional<std::vector<ShapeKey>> ShapeCensus::RoomFor(double worth, size_t bytes,
                                                          std::span<const Ranked> gears) const {
  for (const Ranked& gear : gears) bytes += gear.entry->bytes;
  std::vector<ShapeKey> leaving;
  double lost = 0;
  for (; bytes > budget_.bytes || gears.size() >= budget_.count; gears = gears.subspan(1)) {
    if (gears.empty()) return std::nullopt;
    lost += gears.front().worth;
    if (lost > 0 && worth - lost < kLeastLead * std::sqrt(worth + lost)) return std::nullopt;
    bytes -= gears.front().entry->bytes;
    leaving.push_back(gears.front().key);
  }
  return leaving;
}

std::optional<std::vector<gs_shape>> ShapeCensus::Next() const {
  const std::vector<Ranked> gears = RankGears();
  size_t smallest = gears.empty() ? 1 : SIZE_MAX;
  for (const Ranked& gear : gears) smallest = std::min(smallest, gear.entry->bytes);
  std::vector<Ranked> due =
      Rank([this](const Entry& entry) { return IsDue(entry) && WorthOf(entry) > 0; });
  std::ranges::reverse(due);
  for (const auto& [worth, key, entry] : due) {
    if (RoomFor(worth, entry->bytes > 0 ? entry->bytes : smallest, gears)) return entry->shapes;
  }
  return std::nullopt;
}

std::optional<std::vector<ShapeKey>> ShapeCensus::Admit(ShapeKey key, size_t bytes) {
  const auto found = entries_.find(key);
  // It may have been forgotten during the build, and even have come anew.
  if (found == entries_.end() || found->second.shapes.empty()) return std::nullopt;
  Entry& entry = found->second;
  entry.bytes = std::max<size_t>(bytes, 1);
  auto leaving = RoomFor(WorthOf(entry), entry.bytes, RankGears());
  if (!leaving) return std::nullopt;
  for (const ShapeKey other : *leaving) entries_.erase(other);
  entry.standing = Standing::kGeared;
  return leaving;
}

void ShapeCensus::Refuse(ShapeKey key) {
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.standing = Standing::kRefused;
  }
}

void ShapeCensus::Resize(ShapeKey key, size_t bytes) {
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.bytes = std::max<size_t>(bytes, 1);
  }
}

std::vector<ShapeKey> ShapeCensus::TakeSurplus() {
  const std::vector<Ranked> gears = RankGears();
  size_t bytes = 0;
  for (const Ranked& gear : gears) bytes += gear.entry->bytes;
  std::vector<ShapeKey> surplus;
  for (const Ranked& gear : gears) {
    if (bytes <= budget_.bytes && runs_ - gear.entry->last_run < kRunsUntilCold) continue;
    bytes -= gear.entry->bytes;
    surplus.push_back(gear.key);
    // It keeps its size, so that it is not built again only to outgrow the budget again.
    entries_.at(gear.key).standing = Standing::kCounted;
  }
  return surplus;
}

std::vector<std::vector<gs_shape>> ShapeCensus::Hottest() const {
  std::vector<Ranked> ranked = Rank(
      [this](const Entry& entry) { return entry.standing == Standing::kGeared || IsDue(entry); });
  std::ranges::reverse(ranked);
  ranked.resize(std::min(ranked.size(), budget_.count));
  std::vector<std::vector<gs_shape>> shapes(ranked.size());
  std::ranges::transform(ranked, shapes.begin(),
                         [](const Ranked& each) { return each.entry->shapes; });
  return shapes;
}

}  // namespace gs::hybrid
