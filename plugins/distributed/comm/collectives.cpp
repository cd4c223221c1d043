// The feature distributed.collectives.
#include "comm/collectives.hpp"

#include "comm/gatherer.hpp"
#include "comm/token_exchange.hpp"

struct gs_communicator {
  gs_communicator(gs::Host host, const gs::distributed::CommSettings& settings)
      : link(host, settings) {}

  gs::distributed::Link link;
  gs::distributed::Gatherer gatherer{link};
  gs::distributed::TokenExchange tokens{link};
  bool failed = false;
};

namespace gs::distributed {
namespace {

// After a failure, nothing is known of the signals that are under way.
template <typename Body>
gs_status* CollectiveCall(gs_communicator* self, Collective collective, const Body& body) {
  return Guard([&] {
    const std::string_view name = kCollectiveNames[static_cast<size_t>(collective)];
    if (std::exchange(self->failed, true)) {
      Fail(GS_FAILED_PRECONDITION, name, " was called after the communicator had failed");
    }
    if (self->tokens.round_is_open() != (collective == Collective::kCombine)) {
      Fail(GS_FAILED_PRECONDITION, name,
           " was called out of turn: each dispatch is followed by one combine");
    }
    body();
    self->failed = false;
  });
}

gs_status* OpenCommunicator(void* self, gs_options options, gs_communicator** out) {
  return Guard([&] {
    const Host host = Host::FromSelf(self);
    *out = new gs_communicator(host, CommSettings::From(host, options));
  });
}

gs_status* CloseCommunicator(gs_communicator* self) {
  const std::unique_ptr<gs_communicator> owned(self);
  if (self == nullptr || self->failed) return nullptr;
  return CollectiveCall(self, Collective::kClose, [&] { self->link.Close(); });
}

gs_status* MeetAtBarrier(gs_communicator* self) {
  return CollectiveCall(self, Collective::kBarrier, [&] { self->link.Meet(Collective::kBarrier); });
}

gs_status* GatherFromAll(gs_communicator* self, const void* data, size_t size,
                         const gs_bytes** out_parts) {
  return CollectiveCall(self, Collective::kGather, [&] {
    *out_parts = self->gatherer.AllGather({static_cast<const std::byte*>(data), size}).data();
  });
}

gs_status* ReduceOverAll(gs_communicator* self, void* values, size_t count, gs_reduce_type type,
                         gs_reduce_op op) {
  return CollectiveCall(self, Collective::kGather,
                        [&] { self->gatherer.AllReduce(values, count, type, op); });
}

gs_status* DispatchTokens(gs_communicator* self, const gs_dispatch* dispatch,
                          const gs_message* const** out_messages) {
  return CollectiveCall(self, Collective::kDispatch, [&] {
    *out_messages = self->tokens.Dispatch(ReadStruct(dispatch)).data();
  });
}

gs_status* CombineResults(gs_communicator* self, const float* weights, float* out_sums,
                          const float** out_results) {
  return CollectiveCall(self, Collective::kCombine,
                        [&] { self->tokens.Combine(weights, out_sums, out_results); });
}

}  // namespace

const gs_collectives& CollectivesTable() {
  static constexpr gs_collectives kTable{
      .struct_size = sizeof(gs_collectives),
      .open = OpenCommunicator,
      .close = CloseCommunicator,
      .abandon = [](gs_communicator* self) { delete self; },
      .abort =
          [](gs_communicator* self, const char* message) {
            EndJob(StrCat("rank ", self->link.rank(), ": ", message));
          },
      .rank = [](const gs_communicator* self) { return self->link.rank(); },
      .rank_count = [](const gs_communicator* self) { return self->link.rank_count(); },
      .transport = [](const gs_communicator* self) { return self->link.transport(); },
      .barrier = MeetAtBarrier,
      .all_gather = GatherFromAll,
      .all_reduce = ReduceOverAll,
      .round_capacity = [](const gs_communicator* self, size_t width,
                           size_t choices) { return self->tokens.Capacity(width, choices); },
      .dispatch = DispatchTokens,
      .combine = CombineResults,
      .progress = [](gs_communicator* self) { return Guard([&] { self->link.Progress(); }); }};
  return kTable;
}

}  // namespace gs::distributed
