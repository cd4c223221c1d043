// Consecutive launches of a static model on one stream of a second backend, which records them once
// and then queues them as a whole.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "runtime/launcher.hpp"

namespace gs::lowering {

// It runs at most once before its stream is idle again, and ends before the stream does.
class Replay {
 public:
  // movable has all the memory that they use, and that another run may find elsewhere.
  Replay(std::span<Launcher> launchers, const Stream& stream,
         std::vector<const gs_memory*> movable);

  void Run();

 private:
  // A recording holds for one position of the memory. Callers tend to take turns among a few.
  struct Position {
    std::vector<gs_memory> memory;
    std::shared_ptr<gs_recorded_work> recording;
  };
  static constexpr size_t kPositions = 8;

  gs_recorded_work* FindOrRecord();
  bool IsCurrent(const Position& position) const;
  std::shared_ptr<gs_recorded_work> Record();
  void QueueEach() const;

  std::span<Launcher> launchers_;
  const Stream& stream_;
  const Abilities& abilities_;
  std::vector<const gs_memory*> movable_;
  std::vector<StagedTransfer*> transfers_;
  std::array<Position, kPositions> positions_;  // The latest first.
  bool is_refused_ = false;
};

}  // namespace gs::lowering
