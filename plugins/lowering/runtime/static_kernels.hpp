// Runtime kernels for a static model: Init resolves its pointers, and Main walks its launches.
#pragma once

#include <deque>
#include <vector>

#include "compile/static_model.hpp"
#include "runtime/launcher.hpp"
#include "runtime/replay.hpp"
#include "runtime/stream_kernels.hpp"

namespace gs::lowering {

class InstantiateStaticModel {
 public:
  static constexpr const char* kName = "InstantiateStaticModel";
  // workspaces is by placement, with null for one that each run brings. events has one for each of
  // the model's signals.
  InstantiateStaticModel(Feeds& feeds, const StaticModel& model, std::vector<gs_memory*> workspaces,
                         std::vector<Tensor*> weights, const std::vector<Event*>& events);
  void Run();

  void Launch(std::span<gs_memory* const> workspaces, std::span<Tensor* const> externals);

 private:
  struct PlacedReplay {
    size_t first;  // Of the launches.
    size_t last;
    Replay replay;
  };

  void FindReplays();
  bool IsReplayable(size_t launch) const;
  std::vector<const gs_memory*> MovableMemoryOf(size_t first, size_t last) const;

  void MoveTo(std::span<gs_memory* const> workspaces);
  void LaunchOrReplay(size_t first, size_t last);
  void LaunchRange(size_t first, size_t last);
  bool HasLargeTensor(const std::vector<size_t>& slots) const;

  template <typename T>
  std::vector<T*> TensorsAt(const std::vector<size_t>& slots);

  Feeds& feeds_;
  const StaticModel& model_;
  std::vector<gs_memory*> fixed_workspaces_;
  std::vector<gs_memory> bases_;  // The workspaces that the pointers were resolved for.
  std::vector<Tensor*> weights_;
  std::vector<gs_tensor> tensors_;  // By slot.
  std::vector<size_t> external_slots_;
  std::deque<NodeBinding> bindings_;
  std::vector<Launcher> launchers_;
  size_t next_checkpoint_ = 0;
  std::vector<size_t>
      checkpoints_;  // The launches that ask about cancellation first, then the end.
  std::vector<SendSignal> signals_;
  size_t next_replay_ = 0;
  std::vector<PlacedReplay> replays_;
};

class RunStaticModel {
 public:
  static constexpr const char* kName = "RunStaticModel";
  RunStaticModel(InstantiateStaticModel& instance, std::vector<gs_memory*> workspaces,
                 std::vector<Tensor*> externals)
      : instance_(instance), workspaces_(std::move(workspaces)), externals_(std::move(externals)) {}
  void Run() { instance_.Launch(workspaces_, externals_); }

 private:
  InstantiateStaticModel& instance_;
  std::vector<gs_memory*> workspaces_;
  std::vector<Tensor*> externals_;
};

}  // namespace gs::lowering
