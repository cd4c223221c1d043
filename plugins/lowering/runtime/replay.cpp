#include "runtime/replay.hpp"

#include <algorithm>
#include <utility>

namespace gs::lowering {

Replay::Replay(std::span<Launcher> launchers, const Stream& stream,
               std::vector<const gs_memory*> movable)
    : launchers_(launchers),
      stream_(stream),
      abilities_(stream.device().abilities()),
      movable_(std::move(movable)) {
  for (const Launcher& launcher : launchers_) {
    if (launcher.staged() != nullptr) transfers_.push_back(launcher.staged());
  }
  for (Position& position : positions_) position.memory.reserve(movable_.size());
}

void Replay::Run() {
  for (StagedTransfer* transfer : transfers_) transfer->Begin();
  if (gs_recorded_work* recording = FindOrRecord()) {
    for (const Launcher& launcher : launchers_) launcher.NoteQueued();
    Check(abilities_->replay(stream_.get(), recording));
  } else {
    QueueEach();
  }
  for (StagedTransfer* transfer : transfers_) transfer->End();
}

// A position is recorded when it comes the second time. So memory that never returns costs no
// recordings, and a kernel has set itself up before it is recorded.
gs_recorded_work* Replay::FindOrRecord() {
  if (is_refused_) return nullptr;
  const auto known =
      std::ranges::find_if(positions_, [this](const Position& each) { return IsCurrent(each); });
  const bool is_new = known == positions_.end();
  const auto taken = is_new ? known - 1 : known;
  std::rotate(positions_.begin(), taken, taken + 1);
  Position& position = positions_.front();
  if (is_new) {
    position.recording.reset();
    position.memory.clear();
    for (const gs_memory* memory : movable_) position.memory.push_back(*memory);
  } else if (!position.recording) {
    position.recording = Record();
  }
  return position.recording.get();
}

bool Replay::IsCurrent(const Position& position) const {
  return std::ranges::equal(position.memory, movable_, [](gs_memory then, const gs_memory* now) {
    return then.handle == now->handle && then.offset_bytes == now->offset_bytes;
  });
}

std::shared_ptr<gs_recorded_work> Replay::Record() {
  Check(abilities_->begin_recording(stream_.get()));
  OwnedStatus launch_failure(Guard([this] { QueueEach(); }));
  gs_recorded_work* made = nullptr;
  OwnedStatus failure(abilities_->end_recording(stream_.get(), &made));
  std::shared_ptr<gs_recorded_work> recording;
  if (!failure) recording.reset(made, abilities_->destroy_recording);
  Check(launch_failure.release());
  is_refused_ = failure && failure->code == GS_UNSUPPORTED;
  if (!is_refused_) Check(failure.release());
  return recording;
}

void Replay::QueueEach() const {
  for (const Launcher& launcher : launchers_) {
    WithContext([&] { launcher.Submit(); }, launcher.node());
  }
}

}  // namespace gs::lowering
