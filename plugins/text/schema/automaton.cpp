#include "schema/automaton.hpp"

#include <algorithm>
#include <set>

#include "gearshift/cpp/error.hpp"

namespace gs::text {
namespace {

// One token may take this much, and a quarter of it is kept for the next.
constexpr size_t kMaxStates = size_t{1} << 15;
constexpr size_t kMaxVisits = size_t{1} << 22;
constexpr size_t kKeptShare = 4;
constexpr size_t kMaxFrames = size_t{1} << 20;

void RequireRoom(bool has_room) {
  RequireSupport(has_room,
                 "the schema is too ambiguous to follow: its alternatives, or those of a pattern, "
                 "stay alike for too long");
}

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  NumberOf({});
}

// Places are sorted, and kEnd is only kept with an empty stack.
bool Automaton::IsWhole(State state) const {
  return state != kRefused && places_[state]->front().node == Grammar::kEnd;
}

bool Automaton::CanGoOn(State state) const {
  return state != kRefused && places_[state]->back().node != Grammar::kEnd;
}

bool Automaton::is_crowded() const {
  return steps_.size() > kMaxStates / kKeptShare || visits_ > kMaxVisits / kKeptShare;
}

Automaton::State Automaton::KeepOnly(State state) {
  Places kept = *places_[state];
  state_numbers_.clear();
  places_.clear();
  steps_.clear();
  visits_ = 0;
  NumberOf({});
  return NumberOf(std::move(kept));
}

Automaton::State Automaton::Learn(State state, uint8_t byte) {
  // The bytes around this one that every edge treats alike are learnt with it.
  int low = 0;
  int high = UINT8_MAX;
  Places moved;
  for (const Place& place : *places_[state]) {
    for (const Grammar::Edge& edge : grammar_->EdgesOf(place.node)) {
      if (!edge.takes_byte()) continue;
      if (edge.low <= byte && byte <= edge.high) moved.push_back({edge.to, place.stack});
      for (const int border : {int{edge.low}, edge.high + 1}) {
        if (border <= byte) low = std::max(low, border);
        if (border > byte) high = std::min(high, border - 1);
      }
    }
    visits_ += grammar_->EdgesOf(place.node).size();
  }
  const State next = Reach(std::move(moved));
  std::fill(steps_[state].begin() + low, steps_[state].begin() + high + 1, next);
  return next;
}

// Follows every edge that takes no byte.
Automaton::State Automaton::Reach(Places open) {
  std::set<Place> seen;
  Places waiting;
  while (!open.empty()) {
    const Place place = open.back();
    open.pop_back();
    RequireRoom(++visits_ <= kMaxVisits);
    if (!seen.insert(place).second) continue;
    const std::span edges = grammar_->EdgesOf(place.node);
    const bool is_end = place.node == Grammar::kEnd;
    if (is_end && place.stack != kEmptyStack) {
      open.push_back(frames_[place.stack]);
    } else if (is_end || std::ranges::any_of(edges, &Grammar::Edge::takes_byte)) {
      waiting.push_back(place);
    }
    for (const Grammar::Edge& edge : edges) {
      if (edge.takes_byte()) continue;
      open.push_back(edge.rule == Grammar::kEnd ? Place{edge.to, place.stack}
                                                : Place{edge.rule, Pushed({edge.to, place.stack})});
    }
  }
  std::ranges::sort(waiting);
  return NumberOf(std::move(waiting));
}

Automaton::State Automaton::NumberOf(Places places) {
  RequireRoom(steps_.size() < kMaxStates);
  const auto [found, is_new] =
      state_numbers_.try_emplace(std::move(places), static_cast<State>(steps_.size()));
  if (is_new) {
    places_.push_back(&found->first);
    steps_.emplace_back().fill(kUnknown);
  }
  return found->second;
}

// A call that ends its rule needs no frame. So a schema that names itself as one of its own
// alternatives comes back to the same place, and not to an ever deeper one.
uint32_t Automaton::Pushed(Place frame) {
  if (frame.node == Grammar::kEnd) return frame.stack;
  RequireRoom(frames_.size() < kMaxFrames);
  const auto [found, is_new] =
      stack_numbers_.try_emplace(frame, static_cast<uint32_t>(frames_.size()));
  if (is_new) frames_.push_back(frame);
  return found->second;
}

}  // namespace gs::text
