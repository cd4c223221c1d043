#include "openai/generations.hpp"

#include <atomic>
#include <optional>

#include "openai/reply_writer.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

// The engine's complaints open with the key that is at fault, if one is.
Refusal RefusalOfSubmit(const gs_status& status, bool is_chat) {
  Refusal refusal = RefusalOf(status.code, status.message);
  const std::string_view message = status.message;
  const size_t end = message.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  const bool names_key = end != std::string_view::npos && message[end] == ':';
  const char* prompt_key = is_chat ? "messages" : "prompt";
  refusal.param = names_key ? message.substr(0, end) : prompt_key;
  if (status.code == GS_OUT_OF_RANGE) refusal.code = "context_length_exceeded";
  return refusal;
}

}  // namespace

// One HTTP request. Its first choices may be answered while the last are still being checked, so
// nothing is sent before Open.
class Generations::Exchange {
 public:
  Exchange(Generations& owner, const CompletionRequest& request, Clock::time_point arrival,
           ReplyPtr reply, Ticket ticket)
      : engine_(owner.engine_),
        is_stream_(request.form.is_stream),
        reply_(std::move(reply)),
        ticket_(std::move(ticket)),
        writer_(engine_, owner.model_, request.form, request.choices.size()),
        meters_(request.choices.size(), ChoiceMeter(owner.metrics_, arrival)),
        unfinished_(request.choices.size()) {}

  void Track(gs_request_id id) {
    const std::lock_guard lock(ids_mutex_);
    has_ended_ ? engine_.Cancel(id) : ids_.push_back(id);
  }

  // These two tell whether it has ended.
  bool Open() {
    std::unique_lock lock(mutex_);
    if (has_ended_) return true;
    is_open_ = true;
    if (is_stream_) {
      reply_->BeginStream("text/event-stream",
                          {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}});
    }
    if (Flush()) return true;
    lock.unlock();
    if (early_failure_) Refuse(*early_failure_);
    return has_ended_;
  }

  bool Hear(size_t index, const gs_text_piece& piece) {
    meters_[index].Count(piece);
    const OwnedStatus own_failure(Guard([&] {
      const std::lock_guard lock(mutex_);
      if (has_ended_ || early_failure_ || piece.failure != nullptr) return;
      unsent_ += writer_.Add(index, piece);
      if (piece.finish != GS_FINISH_NOT_YET) --unfinished_;
      if (is_open_) Flush();
    }));
    const gs_status* failure = own_failure ? own_failure.get() : piece.failure;
    if (failure != nullptr) RefuseOnceOpen(RefusalOf(failure->code, failure->message));
    return has_ended_;
  }

  // A stream that simply ended would look like a success.
  void Refuse(const Refusal& refusal) {
    const std::lock_guard lock(mutex_);
    if (!End()) return;
    if (!is_stream_ || !is_open_) return reply_->Refuse(refusal);
    reply_->Write(EventOf(JsonText(OpenAiErrorJson(refusal))) + EventOf("[DONE]"));
    reply_->EndStream();
  }

  // On the network's thread, which must not wait while a long reply is written.
  void Abandon() {
    const std::lock_guard lock(ids_mutex_);
    for (const gs_request_id id : ids_) engine_.Cancel(id);
  }

 private:
  // A stream gets the same text and error, however soon its model fails.
  void RefuseOnceOpen(const Refusal& refusal) {
    std::unique_lock lock(mutex_);
    if (is_stream_ && !is_open_) {
      if (!early_failure_) early_failure_ = refusal;
      return;
    }
    lock.unlock();
    Refuse(refusal);
  }

  bool Flush() {
    if (unfinished_ == 0) {
      unsent_ += writer_.Finish();
      End();
    }
    if (is_stream_ && !unsent_.empty()) reply_->Write(std::exchange(unsent_, {}));
    if (unfinished_ > 0) return false;
    is_stream_ ? reply_->EndStream() : reply_->Send({.body = std::move(unsent_)});
    return true;
  }

  // False if it already has. The engine is not touched after it.
  bool End() {
    if (has_ended_.exchange(true)) return false;
    ticket_.reset();
    if (unfinished_ > 0) Abandon();
    const std::lock_guard lock(ids_mutex_);
    ids_.clear();
    return true;
  }

  TextEngine& engine_;
  bool is_stream_;
  ReplyPtr reply_;

  std::mutex mutex_;
  Ticket ticket_;
  ReplyWriter writer_;
  std::vector<ChoiceMeter> meters_;  // The stepping thread's.
  size_t unfinished_;
  std::string unsent_;
  bool is_open_ = false;
  std::optional<Refusal> early_failure_;
  std::atomic<bool> has_ended_ = false;

  std::mutex ids_mutex_;
  std::vector<gs_request_id> ids_;
};

Generations::Generations(TextEngine& engine, std::string model, const ModelMetrics& metrics,
                         std::function<void()> wake)
    : engine_(engine), model_(std::move(model)), metrics_(metrics), wake_(std::move(wake)) {}

void Generations::Start(const CompletionRequest& request, Clock::time_point arrival,
                        const ReplyPtr& reply, Ticket ticket) {
  const auto exchange =
      std::make_shared<Exchange>(*this, request, arrival, reply, std::move(ticket));
  {
    const std::lock_guard lock(mutex_);
    open_.insert(exchange);
  }
  const OwnedStatus refusal(Guard([&] {
    for (size_t index = 0; index < request.choices.size(); ++index) {
      const auto hear = [this, exchange, index](const gs_text_piece& piece) {
        gs_status_free(Guard([&] {  // A listener must not throw.
          if (exchange->Hear(index, piece)) Forget(exchange);
        }));
      };
      exchange->Track(engine_.Submit(request.choices[index], hear));
      wake_();
      if (reply->has_client_left()) Fail(GS_CANCELLED, "the client has left");
    }
  }));
  if (refusal) exchange->Refuse(RefusalOfSubmit(*refusal, request.form.is_chat));
  if (exchange->Open()) return Forget(exchange);
  reply->OnClientLeft([left = std::weak_ptr(exchange)] {
    if (const auto abandoned = left.lock()) abandoned->Abandon();
  });
}

void Generations::Forget(const std::shared_ptr<Exchange>& exchange) {
  const std::lock_guard lock(mutex_);
  open_.erase(exchange);
}

void Generations::RefuseAll(const Refusal& refusal) {
  std::unique_lock lock(mutex_);
  const auto open = std::exchange(open_, {});
  lock.unlock();
  for (const auto& exchange : open) exchange->Refuse(refusal);
}

void Generations::UpdateMetrics() {
  const Json counts = Json::parse(engine_.Statistics());
  const auto count = [&](const char* key) { return counts.at(key).get<double>(); };
  metrics_.requests.running.Set(count("running"));
  metrics_.requests.waiting.Set(count("waiting"));
  metrics_.cache_usage.Set(count("pages_in_use") / count("pages"));
  metrics_.preemptions.Increment(count("preemptions") - metrics_.preemptions.Value());
}

}  // namespace gs::serve
