#include "experts/rebalancer.hpp"

#include <algorithm>
#include <ctime>

#include "experts/gathering.hpp"
#include "gearshift/cpp/low_priority.hpp"
#include "gearshift/cpp/stopwatch.hpp"

namespace gs::distributed {
namespace {

constexpr size_t kRebalancesKept = 1024;

// With rebalance_every, the windows that are kept then span two periods.
constexpr size_t kWindowsPerPeriod = LoadWindows::kKept / 2;

// A pause for moves aims at this share of the time that a usual step spends in its MoE nodes.
constexpr double kPauseShare = 0.5;
constexpr double kFirstBytesPerSecond = 1e8;  // A gigabit network's.
constexpr size_t kLeastPieceBytes = size_t{16} << 10;

// What rank 0 tells the others at each meeting of auto_rebalance.
struct Orders {
  uint64_t has_proposal = 0;
  uint64_t bytes_to_move = 0;
};

template <typename T>
T FromFirstRank(gs::Communicator& ranks, const T& value) {
  return PartAs<T>(ranks.AllGather(std::as_bytes(std::span(&value, 1)))[0]).front();
}

double ThreadSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

Rebalancer::Rebalancer(Feature<gs_planner> planner, GroupOptions options, gs::Communicator& ranks,
                       std::span<MoeLayer> layers)
    : planner_(planner),
      options_(std::move(options)),
      ranks_(ranks),
      layers_(layers),
      mover_(ranks, layers),
      bytes_per_second_(kFirstBytesPerSecond) {
  for (const MoeLayer& layer : layers) windows_.AddLayer(layer.expert_count());
}

void Rebalancer::Count(size_t layer, std::span<const uint32_t> counts) {
  for (size_t expert = 0; expert < counts.size(); ++expert) {
    windows_.Count(layer, expert, counts[expert]);
  }
}

void Rebalancer::Meet(uint64_t requests, double moe_seconds) {
  if (options_.auto_rebalance) {
    MeetLive(requests, moe_seconds);
  } else {
    MeetPeriodically(requests);
  }
  requests_ = requests;
}

void Rebalancer::MeetPeriodically(uint64_t requests) {
  const auto has_passed = [&](size_t every) { return requests / every != requests_ / every; };
  const bool is_due = has_passed(options_.rebalance_every);
  if (is_due || has_passed(1 + (options_.rebalance_every - 1) / kWindowsPerPeriod))
    windows_.Close();
  if (!is_due) return;
  Announce(ranks_.rank() == 0 ? Propose(Question()) : Proposal(), requests);
  while (!mover_.is_done()) MoveSome(SIZE_MAX);
}

void Rebalancer::MeetLive(uint64_t requests, double moe_seconds) {
  if (requests > requests_) windows_.EndStep();
  // It follows the short steps, since those of a prompt are far longer than what clients wait for.
  if (const double step = moe_seconds - std::exchange(moe_seconds_, moe_seconds); step > 0) {
    usual_moe_seconds_ = usual_moe_seconds_ > 0 ? std::min(step, 1.05 * usual_moe_seconds_) : step;
  }
  Orders orders;
  if (!mover_.is_done()) {
    orders.bytes_to_move = BytesForOnePause();
  } else if (ranks_.rank() == 0) {
    orders.has_proposal = HasProposal() ? 1 : 0;
  }
  orders = FromFirstRank(ranks_, orders);
  if (orders.bytes_to_move > 0) MoveSome(orders.bytes_to_move);
  if (orders.has_proposal == 0) return;
  const auto [proposal, seconds] = ranks_.rank() == 0 ? planning_.get() : TimedProposal();
  windows_.RestAfter(seconds);
  Announce(proposal, requests);
}

// Starts on one if that is due, and never waits for it.
bool Rebalancer::HasProposal() {
  if (planning_.valid()) {
    return planning_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  if (!windows_.TakeLook()) return false;
  // If no thread can be had, the next look tries again.
  gs_status_free(Guard([&] {
    planning_ = StartAtLowPriority([question = Question()] {
      Proposal proposal = Propose(question);
      return TimedProposal(std::move(proposal), ThreadSeconds());
    });
  }));
  return false;
}

size_t Rebalancer::BytesForOnePause() const {
  return std::max(kLeastPieceBytes,
                  static_cast<size_t>(kPauseShare * usual_moe_seconds_ * bytes_per_second_));
}

void Rebalancer::MoveSome(size_t most_bytes) {
  const Stopwatch pause;
  const auto bytes = static_cast<double>(mover_.Advance(most_bytes));
  const double seconds = pause.seconds();
  longest_pause_seconds_ = std::max(longest_pause_seconds_, seconds);
  windows_.RestAfter(seconds);
  // It gathers speed with care, and loses it at once.
  if (bytes > 0) bytes_per_second_ = std::min(bytes / seconds, 2 * bytes_per_second_);
  if (mover_.is_done()) ++finished_;
}

PlanQuestion Rebalancer::Question() const {
  PlanQuestion question{.planner = planner_, .windows = windows_, .max_moves = options_.max_moves};
  for (const MoeLayer& layer : layers_) question.placements.push_back(layer.placement());
  return question;
}

void Rebalancer::Announce(const Proposal& proposal, uint64_t requests) {
  const Stopwatch pause;
  if (history_.size() == kRebalancesKept) history_.pop_front();
  const Rebalance& news = history_.emplace_back(Rebalance{
      requests, FromFirstRank(ranks_, proposal.figures), GatherTexts(ranks_, proposal.skipped)[0]});
  if (!news.skipped.empty()) return;
  mover_.Begin(PartAs<int32_t>(ranks_.AllGather(std::as_bytes(std::span(proposal.slots)))[0]));
  latest_ = news.figures;
  longest_pause_seconds_ = pause.seconds();
}

void Rebalancer::Describe(gs_arrangement& arrangement) const {
  const bool is_planning = options_.auto_rebalance && (planning_.valid() || windows_.has_news());
  arrangement.activity = is_planning ? GS_EXPERTS_PLANNING : GS_EXPERTS_SETTLED;
  if (!mover_.is_done()) {
    arrangement.activity = GS_EXPERTS_MOVING;
    return;
  }
  arrangement.rebalances = finished_;
  arrangement.moves = latest_.moves;
  arrangement.before = latest_.held_out_before;
  arrangement.after = latest_.held_out_after;
  arrangement.longest_pause_seconds = longest_pause_seconds_;
}

}  // namespace gs::distributed
