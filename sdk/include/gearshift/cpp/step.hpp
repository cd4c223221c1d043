// A step is a function that takes a StepCall and throws gs::Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/plugin.hpp"
#include "gearshift/step.h"

namespace gs {

class StepCall {
 public:
  StepCall(void* self, const gs_step_call* call) : self_(self), call_(call) {}

  Host host() const { return Host(call_->host); }
  const char* options_json() const { return call_->options_json; }

  // For a plugin declared with GS_PLUGIN_WITH_STATE.
  template <typename State>
  State& state() const {
    return *static_cast<State*>(self_);
  }

  bool Has(const char* option) const { return call_->count(call_, option) > 0; }
  bool Flag(const char* option) const { return Integer(option) != 0; }
  int64_t Integer(const char* option) const { return call_->integer(call_, option, 0); }
  double Number(const char* option) const { return call_->number(call_, option, 0); }

  // Empty if the option is absent.
  std::string Text(const char* option, size_t index = 0) const {
    const char* text = call_->text(call_, option, index);
    return text != nullptr ? text : "";
  }

  std::vector<std::string> Texts(const char* option) const {
    std::vector<std::string> texts(call_->count(call_, option));
    for (size_t i = 0; i < texts.size(); ++i) texts[i] = Text(option, i);
    return texts;
  }

  void SetText(const char* key, const std::string& value) const {
    call_->set_text(call_, key, value.c_str());
  }
  void SetInteger(const char* key, int64_t value) const { call_->set_integer(call_, key, value); }
  void SetNumber(const char* key, double value) const { call_->set_number(call_, key, value); }
  void SetJson(const char* key, const std::string& json) const {
    call_->set_json(call_, key, json.c_str());
  }
  void SetSummary(const std::string& text) const { call_->set_summary(call_, text.c_str()); }

  // Shows text now, ahead of the summary. False if it cannot be shown, as when nobody reads it.
  bool Stream(std::string_view text) const {
    if (!GS_HAS(gs_step_call, call_, stream) || call_->stream == nullptr) return false;
    return OwnedStatus(call_->stream(call_, text.data(), text.size())) == nullptr;
  }

 private:
  void* self_;
  const gs_step_call* call_;
};

template <void (*Run)(const StepCall&)>
gs_offer OfferStep(const char* name) {
  static constexpr gs_step kTable{sizeof(gs_step), [](void* self, const gs_step_call* call) {
                                    return Guard([&] { Run(StepCall(self, call)); });
                                  }};
  return {name, GS_STEP_ID, &kTable};
}

}  // namespace gs
