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
  for (size_t expert = 0; expert < expert_count(); ++expert) {
    if (placement_.Holds(rank, expert)) Hold(expert);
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
