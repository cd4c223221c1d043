// Dispatch and combine: tokens go to the ranks that they chose, and the results come home.
#pragma once

#include <span>
#include <vector>

#include "comm/link.hpp"
#include "gearshift/collectives.h"

namespace gs::distributed {

// One set of buffers is enough. A rank's combine signal says that it has read its messages, and its
// next dispatch signal that it has read its results.
class TokenExchange {
 public:
  // Takes what is left of the link's data window: half for messages, and half for results.
  explicit TokenExchange(Link& link);

  size_t Capacity(size_t width, size_t choices_per_token) const;
  bool round_is_open() const { return round_is_open_; }

  std::span<const gs_message* const> Dispatch(const gs_dispatch& dispatch);
  void Combine(const float* weights, float* out_sums, const float** out_results);

 private:
  // What goes to one rank in this round.
  struct Route {
    size_t choice_count = 0;
    size_t row_count = 0;
    size_t last_token = SIZE_MAX;  // The latest to have its row counted, or sent.
    size_t next_result = 0;        // In rows of the result buffer.
    gs_choice* next_choice = nullptr;
    float* rows = nullptr;  // Null for this rank itself, which reads the caller's.
  };

  void CountRoutes();
  void OpenTiles();
  void FillTiles();
  void ReadMessages();
  void SumResults(const float* weights, float* out_sums) const;
  uint64_t SlotOf(size_t sender, size_t receiver) const;
  size_t row_bytes() const { return sent_.width * sizeof(float); }

  Link& link_;
  size_t slot_bytes_ = 0;
  uint64_t slots_ = 0;  // One for each other rank's message.
  size_t result_bytes_ = 0;
  uint64_t results_ = 0;

  bool round_is_open_ = false;
  gs_dispatch sent_{};
  std::vector<Route> routes_;
  std::vector<const float*> result_of_choice_;
  std::vector<std::byte> own_tile_;
  std::vector<gs_message> messages_;
  std::vector<const gs_message*> message_pointers_;
};

}  // namespace gs::distributed
