#include "shifting/shifter.hpp"

#include <cstdlib>
#include <utility>

#include "gearshift/cpp/low_priority.hpp"
#include "gearshift/cpp/process.hpp"
#include "shifting/gear_note.hpp"

namespace gs::hybrid {
namespace {

constexpr size_t kChangesPerNote = 16;

// A process shifts one gear at a time. It may exit with live graphs, and a build must not meet
// their backends' destructors.
class ShiftingTurn {
 public:
  ShiftingTurn() : lock_(Turns().mutex) {
    [[maybe_unused]] static const int kAtExit = std::atexit([] {
      Turns().is_exiting = true;
      const std::lock_guard lock(Turns().mutex);
    });
  }

  static bool is_exiting() { return Turns().is_exiting; }

 private:
  struct State {
    std::mutex mutex;
    std::atomic<bool> is_exiting = false;
  };
  static State& Turns() { return PerProcess<State>::Shared(); }

  std::lock_guard<std::mutex> lock_;
};

size_t ModelWeightBytes(ExecutorPool& pool) {
  gs_executor_statistics totals{};
  pool.AddUp(totals);
  return totals.weight_bytes;
}

}  // namespace

GearShifter::GearShifter(const gs_lowering& lowering, gs_model* model, Warn warn, GearBudget budget,
                         ExecutorPool& fallback, AddedGears& gears)
    : lowering_(lowering),
      model_(model),
      warn_(std::move(warn)),
      fallback_(fallback),
      gears_(gears),
      keeps_note_(GS_HAS(gs_lowering, &lowering, write_note) && lowering.write_note != nullptr),
      census_(budget) {
  if (!keeps_note_) return;
  std::string note;
  Check(lowering_.read_note(model_, SinkInto(note)));
  census_.Recall(ReadGearNote(note, lowering_.signature(model_)->input_count));
}

bool GearShifter::Count(std::span<const gs_tensor> inputs) {
  const std::lock_guard lock(mutex_);
  return census_.Count(inputs) && BeginLocked();
}

bool GearShifter::Begin() {
  const std::lock_guard lock(mutex_);
  return census_.Next() && BeginLocked();
}

bool GearShifter::BeginLocked() {
  return std::exchange(shifting_in_, ThisProcess()) != ThisProcess();
}

void GearShifter::Abandon() {
  const std::lock_guard lock(mutex_);
  shifting_in_ = 0;
}

bool GearShifter::Shift() {
  const ShiftingTurn turn;
  if (ShiftingTurn::is_exiting()) return false;
  const DelayForks delay;
  DropSurplus();

  std::unique_lock<std::mutex> lock(mutex_);
  const auto shapes = can_build_ ? census_.Next() : std::nullopt;
  if (!shapes && unsaved_changes_ == 0) {
    shifting_in_ = 0;
    return false;
  }
  lock.unlock();
  if (shapes) {
    if (const OwnedStatus failure(Guard([&] { Build(*shapes); })); failure) {
      GiveUpOn(KeyOf(*shapes), *failure);
    }
  }
  if (!shapes || unsaved_changes_ >= kChangesPerNote) SaveNote();
  return true;
}

void GearShifter::DropSurplus() {
  for (const auto& gear : gears_.All()) {
    const size_t bytes = gear->Bytes();
    const std::lock_guard lock(mutex_);
    if (gear->is_automatic) census_.Resize(gear->key, bytes);
  }
  std::unique_lock<std::mutex> lock(mutex_);
  const std::vector<ShapeKey> surplus = census_.TakeSurplus();
  lock.unlock();
  Drop(surplus);
}

void GearShifter::Drop(std::span<const ShapeKey> keys) {
  for (const ShapeKey key : keys) gears_.DropAutomatic(key);
  unsaved_changes_ += keys.size();
  const std::lock_guard lock(mutex_);
  dropped_ += keys.size();
}

void GearShifter::Build(const std::vector<gs_shape>& shapes) {
  // An executor that is in a run tells what it last saw, and the newest gear's has seen the most.
  size_t weights_before = ModelWeightBytes(fallback_);
  for (const auto& other : gears_.All()) {
    weights_before = std::max(weights_before, ModelWeightBytes(*other->pool));
  }
  // The load keeps its priority, since an executor may start threads for its streams.
  Owned<gs_program> program =
      StartAtLowPriority([&] { return CompileAddedGear(lowering_, model_, shapes); }).get();
  const auto gear = std::make_shared<AddedGear>(shapes);
  gear->is_automatic = true;

  // Its workspace is not taken until it has room.
  const size_t bytes = ProgramBytes(lowering_, program.get());
  std::unique_lock<std::mutex> lock(mutex_);
  const auto leaving = census_.Admit(gear->key, bytes);
  lock.unlock();
  if (!leaving) return;
  Drop(*leaving);

  gear->pool = std::make_unique<ExecutorPool>(lowering_, std::move(program));
  const size_t weights = ModelWeightBytes(*gear->pool);
  gear->own_weight_bytes = weights - std::min(weights, weights_before);
  gears_.Add(gear);
  ++unsaved_changes_;
  lock.lock();
  ++built_;
}

void GearShifter::GiveUpOn(ShapeKey key, const gs_status& failure) {
  // The model's files have changed, which no other shapes can mend.
  const bool is_final = failure.code == GS_IO_ERROR;
  {
    const std::lock_guard lock(mutex_);
    census_.Refuse(key);
    can_build_ = !is_final;
  }
  if (failure.code == GS_CANCELLED || (std::exchange(has_warned_, true) && !is_final)) return;
  warn_(StrCat(is_final ? "the graph gets no more gears: " : "some shapes stay on the fallback: ",
               failure.message));
}

void GearShifter::SaveNote() {
  unsaved_changes_ = 0;
  if (!keeps_note_) return;
  std::unique_lock<std::mutex> lock(mutex_);
  const std::string note = WriteGearNote(census_.Hottest());
  lock.unlock();
  if (const OwnedStatus failure(lowering_.write_note(model_, note.data(), note.size())); failure) {
    keeps_note_ = false;
    warn_(StrCat("the cache will not remember the gears: ", failure->message));
  }
}

void GearShifter::ReadCounts(GraphStatistics& statistics) const {
  const std::lock_guard lock(mutex_);
  statistics.gears_built = built_;
  statistics.gears_dropped = dropped_;
  statistics.is_shifting = shifting_in_ == ThisProcess();
}

}  // namespace gs::hybrid
