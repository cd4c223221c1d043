// Follows a grammar byte by byte. A state is the set of places where the text so far may stand,
// each with its stack of rules. States are made when they are first reached, and a known step is
// one lookup.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "schema/grammar.hpp"

namespace gs::text {

class Automaton {
 public:
  using State = uint32_t;
  static constexpr State kRefused = 0;

  explicit Automaton(std::shared_ptr<const Grammar> grammar);

  State Start() { return Reach({{Grammar::kRoot, kEmptyStack}}); }

  State Next(State state, char byte) {
    const State known = steps_[state][static_cast<uint8_t>(byte)];
    return known != kUnknown ? known : Learn(state, static_cast<uint8_t>(byte));
  }

  bool IsWhole(State state) const;
  bool CanGoOn(State state) const;

  bool is_crowded() const;
  // Forgets all other states, and returns this one's new number.
  State KeepOnly(State state);

 private:
  // A place is also a frame of a stack: where to return to, and the frames below.
  struct Place {
    auto operator<=>(const Place&) const = default;

    Grammar::Node node;
    uint32_t stack;
  };
  using Places = std::vector<Place>;

  static constexpr State kUnknown = UINT32_MAX;
  static constexpr uint32_t kEmptyStack = 0;

  State Learn(State state, uint8_t byte);
  State Reach(Places open);
  State NumberOf(Places places);
  uint32_t Pushed(Place frame);

  std::shared_ptr<const Grammar> grammar_;
  Places frames_{{}};
  std::map<Place, uint32_t> stack_numbers_;
  std::map<Places, State> state_numbers_;
  std::vector<const Places*> places_;
  std::vector<std::array<State, 256>> steps_;
  size_t visits_ = 0;
};

}  // namespace gs::text
