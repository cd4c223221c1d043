#include "runtime/weight_kernels.hpp"

#include "compile/attachments.hpp"

namespace gs::lowering {

LoadWeight::LoadWeight(const ObtainWeightRegion& region, const CompiledNode& node, size_t input,
                       const Devices& devices, const Stream& stream)
    : region_(region),
      node_(node),
      input_(input),
      devices_(devices),
      stream_(stream),
      tensor_(TensorFor(node.input(input), GS_TENSOR_ON_DEVICE)) {}

void LoadWeight::Run() {
  tensor_.memory =
      region_.memory().Fill(*node_.weights[input_],
                            [this](gs_memory target, Staging& staging) { Write(target, staging); });
}

void LoadWeight::Write(gs_memory target, Staging& staging) const {
  const Weight& weight = *node_.weights[input_];
  const ConstantPtr stored = std::move(weight.stored);
  ConstantPtr source = stored ? stored : node_.input(input_).constant;
  const bool in_parts = weight.packed_in_parts && !stored && !source->is_mapped();
  if (!stored && !in_parts) source = ForOneUse(source, &staging);
  // Init's one stream is the CPU's.
  const Device& device = devices_.OfStream(node_.node->stream);
  std::optional<Stream> foreign;
  const Stream& stream = &device == &devices_.cpu() ? stream_ : foreign.emplace(device);
  if (weight.packed && !stored) {
    LoadTimeNode bound(*node_.graph, *node_.node);
    DeferredConstant deferred(source, 0);
    if (in_parts) {
      deferred.ShowIn(bound.input(input_));
    } else {
      bound.Show(input_, *source);
    }
    const TaskDef& task = node_.result.GetTaskDefs()[0];
    gs_launch launch = task.LaunchFor(bound.get());
    launch.stream = stream.get();
    const auto pack = task.kernel->pack_weight;
    stream.NoteQueued({reinterpret_cast<const void*>(pack), "packing", launch.node});
    Check(CallForNode("packing", launch.node, pack, &launch, input_, target));
  } else {
    stream.Upload(source->bytes().data(), source->size(), target);
  }
  // Other executors take the weight as ready from here on.
  stream.Synchronize();
  source->Evict();
}

}  // namespace gs::lowering
