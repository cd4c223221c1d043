// One task on its way to a stream. Every launch of a run, static or not, passes through here.
#pragma once

#include "target/target.hpp"

namespace gs::lowering {

class Launcher {
 public:
  // Without a stream, the result is there at once.
  Launcher(const Node& node, const TaskDef& task, const gs_node* bound, const Stream* stream);

  // Its plan and workspace are the caller's to set. All that it points to must stay as it is until
  // the stream is idle.
  gs_launch& launch() { return launch_; }
  const Node& node() const { return *node_; }

  void Run() {
    if (queue_ == nullptr) [[likely]] {
      Check(function_(&launch_));
    } else {
      queue_->Enqueue(RunQueued, this);
    }
  }

 private:
  static gs_status* RunQueued(void* launcher);

  gs_status* (*function_)(const gs_launch*);
  const Stream* queue_ = nullptr;  // Set if the kernel would otherwise occupy the dispatcher.
  gs_launch launch_;
  const Node* node_;
};

}  // namespace gs::lowering
