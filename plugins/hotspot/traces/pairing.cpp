// Kernels are paired with launches by connection id where the profiler wrote one. Otherwise they
// are paired in order, within the longest stretches of time in which both add up: the whole trace,
// a pass, or a layer. So a missing event never shifts what follows it.
#include "traces/pairing.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

constexpr int64_t kUnpaired = kEndOfTrace;

std::optional<int64_t> CallTime(const Timeline& timeline, const Timeline::Kernel& kernel) {
  const auto calls =
      std::ranges::equal_range(timeline.calls, kernel.connection, {}, &Timeline::Call::connection);
  if (kernel.connection == kNoConnection || calls.size() != 1) return std::nullopt;
  return calls.front().time;
}

bool MostAreConnected(const Timeline& timeline) {
  const auto connected = std::ranges::count_if(
      timeline.kernels, [&](const auto& kernel) { return CallTime(timeline, kernel).has_value(); });
  return connected * 2 > std::ssize(timeline.kernels);
}

// Consecutive launches, and the kernels that start before the launch that follows them.
struct Stretch {
  std::ranges::subrange<std::deque<int64_t>::iterator> launches;
  std::ranges::subrange<std::deque<Timeline::Kernel>::iterator> kernels;

  Stretch TakeLaunchesBefore(int64_t time) {
    const auto launch = std::ranges::lower_bound(launches, time);
    const int64_t next = launch != launches.end() ? *launch : kEndOfTrace;
    const auto kernel = std::ranges::lower_bound(kernels, next, {}, &Timeline::Kernel::time);
    const Stretch taken{{launches.begin(), launch}, {kernels.begin(), kernel}};
    *this = {{launch, launches.end()}, {kernel, kernels.end()}};
    return taken;
  }

  ptrdiff_t spare_kernels() const { return std::ssize(kernels) - std::ssize(launches); }

  // Every launch has a kernel, which does not start before it.
  bool AddsUp() const {
    return std::ranges::equal(launches, kernels, std::less_equal(), {}, &Timeline::Kernel::time);
  }

  void PairInOrder() const {
    auto launch = launches.begin();
    for (Timeline::Kernel& kernel : kernels) {
      kernel.time = launch != launches.end() ? *launch++ : kUnpaired;
    }
  }

  void LeaveOut() const { Stretch{{launches.end(), launches.end()}, kernels}.PairInOrder(); }
};

// The first holds what was launched before the first layer.
std::vector<Stretch> SplitIntoLayers(const Pass& pass, Stretch rest) {
  std::vector<Stretch> layers;
  layers.reserve(pass.layer_starts.size() + 1);
  for (const int64_t start : pass.layer_starts) layers.push_back(rest.TakeLaunchesBefore(start));
  layers.push_back(rest);
  return layers;
}

// If one layer has too few kernels and another too many, the device ran behind the host, and time
// does not tell a kernel's layer.
void PairByLayer(const Pass& pass, const Stretch& whole) {
  const std::vector<Stretch> layers = SplitIntoLayers(pass, whole);
  const auto [fewest, most] = std::ranges::minmax(layers, {}, &Stretch::spare_kernels);
  if (fewest.spare_kernels() < 0 && most.spare_kernels() > 0) return whole.LeaveOut();
  std::ranges::for_each(layers, &Stretch::PairInOrder);
}

// A lost kernel and a lost launch leave the totals equal. They show as layers that do not add up,
// together with passes of one kind that differ in their launches.
bool LossesMayCancel(const Timeline& timeline, Stretch rest) {
  std::map<std::pair<bool, size_t>, size_t> launches_by_kind;
  bool irregular = false;
  bool uneven = false;
  timeline.ForEachPass([&](const Pass& pass) {
    const Stretch stretch = rest.TakeLaunchesBefore(pass.end);
    const size_t count = stretch.launches.size();
    const std::pair kind(pass.prefill, pass.layer_starts.size());
    irregular |= launches_by_kind.try_emplace(kind, count).first->second != count;
    uneven |= !std::ranges::all_of(SplitIntoLayers(pass, stretch), &Stretch::AddsUp);
  });
  return irregular && uneven;
}

// Returns false if the pairs rest on a guess.
bool PairByTime(Timeline& timeline) {
  Stretch rest{timeline.launches, timeline.kernels};
  rest.TakeLaunchesBefore(-kEndOfTrace).LeaveOut();  // Launched before the trace began.
  if (rest.AddsUp()) {
    const bool doubtful = LossesMayCancel(timeline, rest);
    rest.PairInOrder();
    return !doubtful;
  }
  timeline.ForEachPass([&rest](const Pass& pass) {
    const Stretch stretch = rest.TakeLaunchesBefore(pass.end);
    stretch.AddsUp() ? stretch.PairInOrder() : PairByLayer(pass, stretch);
  });
  return true;
}

}  // namespace

std::string MoveKernelsToLaunches(Timeline& timeline) {
  const size_t kernels = timeline.kernels.size();
  const size_t launches = timeline.launches.size();
  const bool connected = MostAreConnected(timeline);
  bool sure = true;
  if (connected) {
    for (Timeline::Kernel& kernel : timeline.kernels) {
      kernel.time = CallTime(timeline, kernel).value_or(kUnpaired);
    }
  } else {
    sure = PairByTime(timeline);
  }
  std::erase_if(timeline.kernels, [](const auto& kernel) { return kernel.time == kUnpaired; });
  timeline.Sort();

  if (!sure) {
    return "its passes differ in their launches, and some kernels start during a later layer; they "
           "were paired in order, which puts time in the wrong layers if events are missing";
  }
  const size_t paired = timeline.kernels.size();
  if (paired == kernels && paired == launches) return "";
  return StrCat("its ", launches, " launches and ", kernels, " kernels do not pair up; ", paired,
                " kernels were matched by ", connected ? "connection id" : "time",
                ", and the time of the others is missing from the heat map");
}

}  // namespace gs::hotspot
