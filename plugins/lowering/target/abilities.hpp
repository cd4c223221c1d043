// What a second backend can do beyond backend.h, as far as the negotiation has agreed to it.
#pragma once

#include <bitset>
#include <string>

#include "gearshift/cpp/abilities.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs::lowering {

class Abilities {
 public:
  Abilities() = default;
  // The negotiator has asked the backend. One that breaks its word gets a warning, and runs
  // without.
  Abilities(Host host, const std::string& backend_name, const gs_backend* backend);

  bool Has(Ability ability) const { return agreed_[static_cast<size_t>(ability)]; }
  const gs_abilities* operator->() const { return &table_; }

 private:
  gs_abilities table_{};
  std::bitset<kEveryAbility.size()> agreed_;
};

}  // namespace gs::lowering
