#include "runtime/launcher.hpp"

namespace gs::lowering {

Launcher::Launcher(const Node& node, const TaskDef& task, const gs_node* bound,
                   const Stream* stream)
    : function_(task.kernel->launch), launch_(task.LaunchFor(bound)), node_(&node) {
  if (stream == nullptr) return;
  launch_.stream = stream->get();
  const bool queues_itself =
      node.transfer != Transfer::kNone || !task.device->Has(GS_BACKEND_HOST_KERNELS);
  if (task.stream != kDefaultMainStreamId && !queues_itself) queue_ = stream;
}

gs_status* Launcher::RunQueued(void* launcher) {
  const auto& self = *static_cast<const Launcher*>(launcher);
  return Guard([&] { WithContext([&] { Check(self.function_(&self.launch_)); }, *self.node_); });
}

}  // namespace gs::lowering
