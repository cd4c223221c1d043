// The engine has no thread. Of the threads that wait for an answer, one steps it for all.
#include "text.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "gearshift/cpp/text.hpp"
#include "host.hpp"
#include "interruption.hpp"

namespace gs::python {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenPolls{20};

using Rows = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using TextPair = std::pair<std::string, std::optional<std::string>>;

gs_interruption InterruptionOf(const gs_run_memory& memory) {
  return {memory.cancel_context, memory.is_cancelled};
}

// Nobody asks for the GIL while holding its mutex.
struct SharedEngine {
  SharedEngine(const OwnedHost& owner, const std::string& model, const OptionList& options)
      : host(owner.table()), engine(Host(host.get()), model, options) {}

  // Steps, or lets another thread step, until the condition holds under the mutex.
  template <typename Condition>
  void StepUntil(const Condition& holds, gs_interruption interruption) {
    while (true) {
      if (interruption.is_cancelled(interruption.context) != 0) Fail(GS_CANCELLED, "interrupted");
      std::unique_lock lock(mutex);
      if (holds()) return;
      if (stepper == std::this_thread::get_id()) {
        Fail(GS_FAILED_PRECONDITION,
             "a signal's handler cannot wait for the LLM that it interrupted");
      }
      if (stepper) {
        stepped.wait_for(lock, kPauseBetweenPolls);
        continue;
      }
      stepper = std::this_thread::get_id();
      lock.unlock();
      OwnedStatus failure(Guard([&] { engine.Step(interruption); }));
      lock.lock();
      stepper.reset();
      stepped.notify_all();
      Check(failure.release());
    }
  }

  std::shared_ptr<const gs_host> host;
  std::mutex mutex;  // Also guards the answers.
  std::condition_variable stepped;
  std::optional<std::thread::id> stepper;
  TextEngine engine;
};

nb::list ScoresOf(const std::vector<Completion::Token>& tokens) {
  nb::list scores;
  for (const Completion::Token& token : tokens) {
    nb::list top;
    for (const gs_scored_token other : token.top)
      top.append(nb::make_tuple(other.id, other.logprob));
    scores.append(nb::make_tuple(token.chosen.id, token.chosen.logprob, top));
  }
  return scores;
}

class PendingRequest {
 public:
  PendingRequest(std::shared_ptr<SharedEngine> shared, const std::string& json)
      : shared_(std::move(shared)) {
    const WithoutGil unlocked;
    id_ = shared_->engine.Submit(
        json, [answer = answer_, &mutex = shared_->mutex](const gs_text_piece& piece) {
          const std::lock_guard lock(mutex);
          answer->Add(piece);
        });
  }

  void Cancel() { shared_->engine.Cancel(id_); }

  // Empty at the end.
  nb::str NextText() {
    std::string text;
    Await([&] {
      text = answer_->text.substr(taken_bytes_);
      taken_bytes_ += text.size();
      if (text.empty()) answer_->ThrowIfFailed();
      return !text.empty() || answer_->is_finished();
    });
    return Text(text);
  }

  nb::tuple Finish() {
    Await([&] { return answer_->is_finished(); });
    answer_->ThrowIfFailed();
    nb::list calls;
    for (const Completion::ToolCall& call : answer_->tool_calls) {
      calls.append(nb::make_tuple(call.id, Text(call.name), Text(call.arguments_json)));
    }
    return nb::make_tuple(Text(answer_->text), answer_->finish_reason(), answer_->prompt_tokens,
                          answer_->cached_tokens, ScoresOf(answer_->tokens),
                          ScoresOf(answer_->scored_prompt), Text(answer_->content),
                          Text(answer_->reasoning), calls);
  }

 private:
  template <typename Condition>
  void Await(const Condition& holds) {
    InterruptibleRun(nb::none()).Call([&](const gs_run_memory& memory) {
      shared_->StepUntil(holds, InterruptionOf(memory));
    });
  }

  std::shared_ptr<SharedEngine> shared_;
  std::shared_ptr<Completion> answer_ = std::make_shared<Completion>();
  gs_request_id id_ = 0;
  size_t taken_bytes_ = 0;
};

class Engine {
 public:
  Engine(const OwnedHost& host, const std::string& model, const OptionList& options) {
    const WithoutGil unlocked;
    shared_ = std::make_shared<SharedEngine>(host, model, options);
  }

  std::string Describe() const { return shared_->engine.Describe(); }
  std::string Statistics() const { return shared_->engine.Statistics(); }

  std::unique_ptr<PendingRequest> Submit(const std::string& json) const {
    return std::make_unique<PendingRequest>(shared_, json);
  }

  // out has a row of the model's output size for each text.
  void Encode(const std::vector<TextPair>& texts, const Rows& out) const {
    std::vector<gs_encoder_input> inputs;
    inputs.reserve(texts.size());
    for (const auto& [text, pair] : texts) {
      inputs.push_back(
          {text.data(), text.size(), pair ? pair->data() : nullptr, pair ? pair->size() : 0});
    }
    InterruptibleRun(nb::none()).Call([&](const gs_run_memory& memory) {
      shared_->engine.Encode(inputs, out.data(), InterruptionOf(memory));
    });
  }

 private:
  std::shared_ptr<SharedEngine> shared_;
};

}  // namespace

void BindText(nb::module_& module) {
  nb::class_<PendingRequest>(module, "Request")
      .def("cancel", &PendingRequest::Cancel)
      .def("next_text", &PendingRequest::NextText)
      .def("finish", &PendingRequest::Finish);
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<const OwnedHost&, const std::string&, const OptionList&>())
      .def("describe", &Engine::Describe)
      .def("statistics", &Engine::Statistics)
      .def("submit", &Engine::Submit)
      .def("encode", &Engine::Encode);
}

}  // namespace gs::python
