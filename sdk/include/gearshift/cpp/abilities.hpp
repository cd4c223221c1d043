// The abilities of draft/abilities.h: each one's name in the negotiation, and its functions.
#pragma once

#include <array>

#include "gearshift/cpp/structs.hpp"
#include "gearshift/draft/abilities.h"

namespace gs {

GS_CONTRACT(gs_abilities, backend, backend);

enum class Ability {
  kPorts,
  kCopy,
  kFill,
  kPinnedMemory,
  kReplay,
  kDeferredCalls,
  kClock,
  kFreeMemory
};

inline constexpr std::array kEveryAbility = {
    Ability::kPorts,  Ability::kCopy,          Ability::kFill,  Ability::kPinnedMemory,
    Ability::kReplay, Ability::kDeferredCalls, Ability::kClock, Ability::kFreeMemory};

constexpr const char* FeatureNameOf(Ability ability) {
  constexpr std::array kNames = {GS_FEATURE_DEVICE_PORTS, GS_FEATURE_DEVICE_COPY,
                                 GS_FEATURE_DEVICE_FILL,  GS_FEATURE_PINNED_MEMORY,
                                 GS_FEATURE_REPLAY,       GS_FEATURE_DEFERRED_CALLS,
                                 GS_FEATURE_DEVICE_CLOCK, GS_FEATURE_FREE_MEMORY};
  return kNames[static_cast<size_t>(ability)];
}

// The table is of our size, as ReadStruct gives it.
inline bool HasFunctionsFor(const gs_abilities& table, Ability ability) {
  const auto are_set = [](auto... functions) { return ((functions != nullptr) && ...); };
  switch (ability) {
    case Ability::kPorts: return are_set(table.check_memory);
    case Ability::kCopy: return are_set(table.copy);
    case Ability::kFill: return are_set(table.fill);
    case Ability::kPinnedMemory: return are_set(table.allocate_pinned, table.release_pinned);
    case Ability::kReplay:
      return are_set(table.begin_recording, table.end_recording, table.replay,
                     table.destroy_recording);
    case Ability::kDeferredCalls: return are_set(table.defer);
    case Ability::kClock: return are_set(table.mark_time);
    case Ability::kFreeMemory: return are_set(table.free_bytes);
  }
  return false;
}

}  // namespace gs
