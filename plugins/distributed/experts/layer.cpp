#include "experts/layer.hpp"

namespace gs::distributed {

MoeLayer::MoeLayer(const gs_experts* backend, const Launch& launch)
    : backend_(backend), layer_(nullptr, backend->close_layer), node_index_(launch.index()) {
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

void MoeLayer::Run(std::span<const gs_expert_task> tasks, void* workspace,
                   const gs_tracer* tracer) const {
  TraceExperts(tracer, node_index_, expert_count(), [&](int64_t* expert_ns) {
    Check(expert_ns == nullptr ? backend_->run(layer_.get(), tasks.data(), tasks.size(), workspace)
                               : backend_->run_timed(layer_.get(), tasks.data(), tasks.size(),
                                                     workspace, expert_ns));
  });
}

}  // namespace gs::distributed
