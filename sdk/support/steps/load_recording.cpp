#include "gearshift/steps/load_recording.hpp"

namespace gs {

LoadRecording::LoadRecording(const StepCall& call) : call_(call) {
  if (!call.Has("record_load")) {
    Require(!call.Has("record_label") && !call.Has("record_stage") && !call.Flag("record_replace"),
            "--record-label, --record-stage and --record-replace need --record-load");
    return;
  }
  recorder_ = call.host().Acquire<gs_load_recorder>("hotspot.recorder", "1", GS_LOAD_RECORDER_ID);
  gs_recording* recording = nullptr;
  Check(recorder_->create(recorder_.self, call.Text("record_load").c_str(),
                          call.Text("record_label").c_str(), call.Text("record_stage").c_str(),
                          &recording));
  recording_ = {recording, recorder_->destroy};
  // A recorder without this function always replaces.
  if (call.Flag("record_replace") && GS_HAS(gs_load_recorder, recorder_.table, allow_replacing) &&
      recorder_->allow_replacing != nullptr) {
    recorder_->allow_replacing(recording);
  }
}

const gs_observer* LoadRecording::observer() const {
  return recording_ ? recorder_->observer(recording_.get()) : nullptr;
}

void LoadRecording::EndWindow() const {
  if (recording_) Check(recorder_->end_window(recording_.get()));
}

void LoadRecording::Save() const {
  if (!recording_) {
    call_.SetJson("store", "null");
    return;
  }
  Check(recorder_->save(recording_.get()));
  call_.SetText("store", call_.Text("record_load"));
}

}  // namespace gs
