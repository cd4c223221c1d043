// Dispatch and combine: tokens go to the ranks that they chose, and the results come home.
#include "comm/token_exchange.hpp"

#include <algorithm>
#include <cstring>

namespace gs::distributed {
namespace {

constexpr size_t kRowAlignment = 64;

// Opens a message. The choices follow, and then the rows.
struct TileHeader {
  size_t rows_offset() const {
    return RoundUp(sizeof(TileHeader) + choice_count * sizeof(gs_choice), kRowAlignment);
  }

  int64_t layer;
  uint64_t tag;
  uint64_t width;
  uint64_t choice_count;
  uint64_t results;  // The virtual address at which the sender wants them.
};

}  // namespace

TokenExchange::TokenExchange(Link& link)
    : link_(link), routes_(link.rank_count()), messages_(link.rank_count()) {
  WindowAllocator& window = link.data_window();
  if (const size_t peers = link.rank_count() - 1; peers > 0) {
    const size_t share = window.bytes_left() / 2 / peers;
    slot_bytes_ = std::max(share / kRowAlignment, size_t{2}) * kRowAlignment;
    slots_ = window.Allocate(peers * slot_bytes_);
  }
  result_bytes_ = window.bytes_left();
  results_ = window.Allocate(result_bytes_);
  for (const gs_message& message : messages_) message_pointers_.push_back(&message);
}

size_t TokenExchange::Capacity(size_t width, size_t choices_per_token) const {
  if (width > result_bytes_ || choices_per_token > result_bytes_) return 0;
  const size_t row = std::max<size_t>(width, 1) * sizeof(float);
  const size_t choices = std::max<size_t>(choices_per_token, 1);
  const size_t by_results = result_bytes_ / row / choices;
  if (link_.rank_count() == 1) return by_results;
  const size_t payload = slot_bytes_ - sizeof(TileHeader) - kRowAlignment;
  return std::min(by_results, payload / (row + choices * sizeof(gs_choice)));
}

uint64_t TokenExchange::SlotOf(size_t sender, size_t receiver) const {
  return slots_ + (sender < receiver ? sender : sender - 1) * slot_bytes_;
}

std::span<const gs_message* const> TokenExchange::Dispatch(const gs_dispatch& dispatch) {
  const size_t capacity = Capacity(dispatch.width, dispatch.choices_per_token);
  Ensure(dispatch.token_count <= capacity, FaultKind::kWindowOverflow, "a round holds ", capacity,
         " tokens of ", dispatch.width, " floats and ", dispatch.choices_per_token,
         " choices, not ", dispatch.token_count, "; raise window_bytes");
  sent_ = dispatch;
  CountRoutes();
  OpenTiles();
  FillTiles();
  link_.Meet(Collective::kDispatch, sent_.layer);
  ReadMessages();
  round_is_open_ = true;
  return message_pointers_;
}

void TokenExchange::CountRoutes() {
  std::ranges::fill(routes_, Route{});
  const int32_t* rank = sent_.ranks;
  for (size_t token = 0; token < sent_.token_count; ++token) {
    for (size_t k = 0; k < sent_.choices_per_token; ++k, ++rank) {
      if (*rank < 0) continue;
      Require(std::cmp_less(*rank, routes_.size()), "choice ", k, " of token ", token,
              " names rank ", *rank, "; the job has ", routes_.size());
      Route& route = routes_[*rank];
      ++route.choice_count;
      if (std::exchange(route.last_token, token) != token) ++route.row_count;
    }
  }
}

void TokenExchange::OpenTiles() {
  size_t first_result = 0;
  for (size_t peer = 0; peer < routes_.size(); ++peer) {
    const Route counted = routes_[peer];
    const TileHeader header{sent_.layer, sent_.tag, sent_.width, counted.choice_count,
                            results_ + first_result * row_bytes()};
    std::byte* tile = nullptr;
    float* rows = nullptr;
    if (peer == link_.rank()) {
      own_tile_.resize(header.rows_offset());
      tile = own_tile_.data();
    } else {
      tile = link_.Put(peer, SlotOf(link_.rank(), peer),
                       header.rows_offset() + counted.row_count * row_bytes());
      rows = reinterpret_cast<float*>(tile + header.rows_offset());
    }
    std::memcpy(tile, &header, sizeof(header));
    routes_[peer] = {.next_result = first_result,
                     .next_choice = reinterpret_cast<gs_choice*>(tile + sizeof(header)),
                     .rows = rows};
    first_result += counted.choice_count;
  }
}

void TokenExchange::FillTiles() {
  const auto* results = reinterpret_cast<const float*>(link_.At(results_));
  const size_t width = sent_.width;
  result_of_choice_.assign(sent_.token_count * sent_.choices_per_token, nullptr);
  for (size_t choice = 0; choice < result_of_choice_.size(); ++choice) {
    if (sent_.ranks[choice] < 0) continue;
    Route& route = routes_[sent_.ranks[choice]];
    const size_t token = choice / sent_.choices_per_token;
    size_t row = token;
    if (route.rows != nullptr) {
      if (std::exchange(route.last_token, token) != token) {
        std::copy_n(sent_.rows + token * width, width, route.rows + route.row_count++ * width);
      }
      row = route.row_count - 1;
    }
    *route.next_choice++ = {static_cast<uint32_t>(row), sent_.keys[choice]};
    result_of_choice_[choice] = results + route.next_result++ * width;
  }
}

void TokenExchange::ReadMessages() {
  for (size_t peer = 0; peer < messages_.size(); ++peer) {
    const bool is_own = peer == link_.rank();
    const std::byte* tile = is_own ? own_tile_.data() : link_.At(SlotOf(peer, link_.rank()));
    TileHeader header{};
    std::memcpy(&header, tile, sizeof(header));
    const size_t result_bytes = header.choice_count * header.width * sizeof(float);
    messages_[peer] = {
        .struct_size = sizeof(gs_message),
        .layer = header.layer,
        .tag = header.tag,
        .width = header.width,
        .choice_count = header.choice_count,
        .choices = reinterpret_cast<const gs_choice*>(tile + sizeof(header)),
        .rows = is_own ? sent_.rows : reinterpret_cast<const float*>(tile + header.rows_offset()),
        .results = reinterpret_cast<float*>(link_.Put(peer, header.results, result_bytes))};
  }
}

void TokenExchange::Combine(const float* weights, float* out_sums, const float** out_results) {
  round_is_open_ = false;
  link_.Meet(Collective::kCombine, sent_.layer);
  if (out_sums != nullptr) SumResults(weights, out_sums);
  if (out_results != nullptr) std::ranges::copy(result_of_choice_, out_results);
}

void TokenExchange::SumResults(const float* weights, float* out_sums) const {
  const size_t width = sent_.width;
  size_t choice = 0;
  for (size_t token = 0; token < sent_.token_count; ++token) {
    float* sum = out_sums + token * width;
    std::fill_n(sum, width, 0.0F);
    for (size_t k = 0; k < sent_.choices_per_token; ++k, ++choice) {
      const float* result = result_of_choice_[choice];
      if (result == nullptr) continue;
      const float weight = weights[choice];
      for (size_t i = 0; i < width; ++i) sum[i] += weight * result[i];
    }
  }
}

}  // namespace gs::distributed
