// Carries a plan out, in as many pieces as its caller likes. Between any two, every expert is whole
// on some rank, and all ranks agree on which.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "experts/layer.hpp"
#include "gearshift/cpp/collectives.hpp"

namespace gs::distributed {

// Every rank makes the same calls, while no token is under way.
class Mover {
 public:
  Mover(gs::Communicator& ranks, std::span<MoeLayer> layers);

  bool is_done() const { return errands_.empty(); }

  // Takes the new slots of one layer after another.
  void Begin(std::span<const int32_t> slots);

  // Returns how many bytes it has moved. If the ranks pack differently, it moves one whole expert.
  size_t Advance(size_t most_bytes);

 private:
  // An expert whose ranks change.
  struct Errand {
    size_t layer;
    size_t expert;
  };

  void ListErrands(size_t layer);
  size_t Carry(const Errand& errand, size_t most_bytes);

  gs::Communicator& ranks_;
  std::span<MoeLayer> layers_;
  bool ranks_pack_alike_;
  std::vector<LayerPlacement> goals_;
  std::deque<Errand> errands_;
  size_t carried_bytes_ = 0;        // Of the first errand.
  std::vector<std::byte> arrived_;  // Those bytes, if they are for this rank.
};

}  // namespace gs::distributed
