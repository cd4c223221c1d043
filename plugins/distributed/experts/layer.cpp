#include "experts/layer.hpp"

#include "gearshift/deferred.h"

namespace gs::distributed {

MoeLayer::MoeLayer(const gs_experts* backend, const Launch& launch)
    : backend_(backend), layer_(nullptr, backend->close_layer), node_index_(launch.index()) {
  RequireSupport(GS_HAS(gs_experts, backend, adopt), "experts.cpu cannot read deferred weights");
  for (size_t i = GS_FIRST_EXPERT_WEIGHT; i < launch.input_count(); ++i) {
    if (!launch.HasInput(i) || (launch.input(i).flags & GS_TENSOR_DEFERRED) == 0) continue;
    weight_digests_.push_back(
        static_cast<const gs_deferred*>(launch.input(i).memory.handle)->digest);
  }
  gs_expert_layer* layer = nullptr;
  Check(backend->open_layer(launch.device(), launch.get(), &layer));
  layer_.reset(layer);
  info_ = ReadStruct(backend->info(layer));
  RequireSupport(info_.row_bytes % sizeof(float) == 0, "a row has ", info_.row_bytes,
                 " bytes, but ranks exchange multiples of ", sizeof(float));
}

void MoeLayer::Place(LayerPlacement placement, size_t rank) {
  placement_ = std::move(placement);
  // Those that leave go first, so that their memory serves those that come.
  for (size_t expert = 0; expert < expert_count(); ++expert) {
    if (!placement_.Holds(rank, expert)) backend_->drop(layer_.get(), expert);
  }
  for (size_t expert = 0; expert < expert_count(); ++expert) {
    if (placement_.Holds(rank, expert)) Check(backend_->hold(layer_.get(), expert));
  }
}

void MoeLayer::Move(LayerPlacement placement, gs::Communicator& ranks) {
  const size_t own = ranks.rank();
  for (size_t expert = 0; expert < expert_count(); ++expert) {
    size_t sender = 0;
    bool travels = false;
    for (size_t rank = 0; rank < ranks.rank_count(); ++rank) {
      if (placement_.Holds(rank, expert)) sender = rank;
      travels |= placement.Holds(rank, expert) && !placement_.Holds(rank, expert);
    }
    if (travels) {
      const auto* packed = static_cast<const std::byte*>(backend_->packed(layer_.get(), expert));
      const gs_bytes sent =
          ranks.AllGather({packed, own == sender ? info_.expert_bytes : 0})[sender];
      if (placement.Holds(own, expert)) Check(backend_->adopt(layer_.get(), expert, sent.data));
    }
    if (!placement.Holds(own, expert)) backend_->drop(layer_.get(), expert);
  }
  placement_ = std::move(placement);
}

void MoeLayer::Run(std::span<const gs_expert_task> tasks, void* workspace,
                   const gs_tracer* tracer) const {
  TraceExperts(tracer, node_index_, expert_count(), [&](int64_t* expert_ns) {
    Check(expert_ns == nullptr ? backend_->run(layer_.get(), tasks.data(), tasks.size(), workspace)
                               : backend_->run_timed(layer_.get(), tasks.data(), tasks.size(),
                                                     workspace, expert_ns));
  });
}

}  // namespace gs::distributed
