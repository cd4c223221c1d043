// One run of a step, through the C interface.
#include "steps/step_call.hpp"

#include "base/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

class RunningStep : public gs_step_call {
 public:
  RunningStep(const gs_host& owner, const Json& options, Outcome& outcome)
      : gs_step_call{.struct_size = sizeof(gs_step_call),
                     .host = &owner,
                     .count = Count,
                     .text = Text,
                     .integer = Number<int64_t>,
                     .number = Number<double>,
                     .set_text = SetText,
                     .set_integer = SetNumber<int64_t>,
                     .set_number = SetNumber<double>,
                     .set_json = SetJson,
                     .set_summary = SetSummary,
                     .stream = Stream},
        options_(options),
        options_text_(DumpJson(options)),
        outcome_(outcome) {
    options_json = options_text_.c_str();
  }

  void PutStreamedTextFirst() const {
    if (!streamed_.empty()) outcome_.summary = streamed_ + outcome_.summary.value_or("");
  }

  void ThrowIfMisused() const {
    if (misuse_) Fail(GS_INTERNAL, "the step set a bad result: ", misuse_->message);
  }

 private:
  static const RunningStep& Of(const gs_step_call* call) {
    return *static_cast<const RunningStep*>(call);
  }

  // Null if the option is absent, or has no such value.
  static const Json* ValueAt(const gs_step_call* call, const char* option, size_t index) {
    if (index >= Count(call, option)) return nullptr;
    const Json& values = *Of(call).options_.find(option);
    return values.is_array() ? &values[index] : &values;
  }

  static size_t Count(const gs_step_call* call, const char* option) {
    const Json& options = Of(call).options_;
    const auto found = option != nullptr ? options.find(option) : options.end();
    return found != options.end() ? found->size() : 0;
  }

  static const char* Text(const gs_step_call* call, const char* option, size_t index) {
    const Json* value = ValueAt(call, option, index);
    if (value == nullptr || !value->is_string()) return nullptr;
    return value->get_ref<const std::string&>().c_str();
  }

  template <typename T>
  static T Number(const gs_step_call* call, const char* option, size_t index) {
    const Json* value = ValueAt(call, option, index);
    if (value == nullptr) return 0;
    if constexpr (std::is_integral_v<T>) {
      if (value->is_boolean()) return value->get<bool>() ? 1 : 0;
      return value->is_number_integer() ? value->get<T>() : 0;
    } else {
      return value->is_number() ? value->get<T>() : 0;
    }
  }

  // The setters return nothing, so their first failure is kept until the step returns.
  template <typename Change>
  static void Record(const gs_step_call* call, const Change& change) {
    const RunningStep& step = Of(call);
    OwnedStatus status(Guard([&] { change(step.outcome_); }));
    if (!step.misuse_) step.misuse_ = std::move(status);
  }

  template <typename MakeValue>
  static void Set(const gs_step_call* call, const char* key, const MakeValue& make_value) {
    Record(call, [&](Outcome& outcome) {
      Require(key != nullptr, "a key is NULL");
      outcome.result[key] = WithContext(make_value, "key ", Quote(key));
    });
  }

  static void SetText(const gs_step_call* call, const char* key, const char* value) {
    Set(call, key, [&] { return value != nullptr ? Json(value) : Json(); });
  }

  template <typename T>
  static void SetNumber(const gs_step_call* call, const char* key, T value) {
    Set(call, key, [&] { return Json(value); });
  }

  static void SetJson(const gs_step_call* call, const char* key, const char* json) {
    Set(call, key, [&] { return ParseJson(json != nullptr ? json : ""); });
  }

  static void SetSummary(const gs_step_call* call, const char* summary) {
    Record(call, [&](Outcome& outcome) { outcome.summary = summary != nullptr ? summary : ""; });
  }

  static gs_status* Stream(const gs_step_call* call, const char* text, size_t bytes) {
    return Guard([&] {
      if (bytes == 0) return;
      Require(text != nullptr, "the text to stream is NULL");
      const RunningStep& step = Of(call);
      step.streamed_.append(text, bytes);
      if (!step.outcome_.stream({text, bytes})) Fail(GS_IO_ERROR, "the text cannot be shown");
    });
  }

  const Json& options_;
  const std::string options_text_;
  Outcome& outcome_;
  mutable std::string streamed_;
  mutable OwnedStatus misuse_;
};

}  // namespace

void CallStep(const gs_host& host, const gs_feature& step, const Json& options, Outcome& outcome) {
  const RunningStep call(host, options, outcome);
  OwnedStatus failure(static_cast<const gs_step*>(step.table)->run(step.self, &call));
  call.PutStreamedTextFirst();
  Check(failure.release());
  call.ThrowIfMisused();
}

}  // namespace gs::framework
