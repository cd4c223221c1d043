// The C table of hotspot.recorder.
#include "offers.hpp"

#include "recorder/recording.hpp"

struct gs_recording : gs::hotspot::Recording {
  using Recording::Recording;
};

namespace gs::hotspot {
namespace {

gs_status* CreateRecording(void* self, const char* store_path, const char* label, const char* stage,
                           gs_recording** out) {
  return Guard([&] {
    Require(store_path != nullptr, "a recording needs the path of a store");
    const Choice choice{label != nullptr ? label : "", stage != nullptr ? stage : ""};
    *out = new gs_recording(Host::FromSelf(self), store_path, choice);
  });
}

constexpr gs_load_recorder kRecorderTable = {
    .struct_size = sizeof(gs_load_recorder),
    .create = CreateRecording,
    .destroy = [](gs_recording* recording) { delete recording; },
    .observer = [](gs_recording* recording) -> const gs_observer* { return recording; },
    .end_window = [](gs_recording* recording) { return Guard([&] { recording->EndWindow(); }); },
    .save = [](gs_recording* recording) { return Guard([&] { recording->Save(); }); },
    .allow_replacing = [](gs_recording* recording) { recording->AllowReplacing(); },
};

}  // namespace

std::vector<gs_offer> RecorderOffers() {
  return {{"hotspot.recorder", GS_LOAD_RECORDER_ID, &kRecorderTable}};
}

}  // namespace gs::hotspot
