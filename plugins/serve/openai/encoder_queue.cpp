#include "openai/encoder_queue.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace gs::serve {

size_t EncoderJob::tokens() const {
  size_t count = 0;
  for (const Encoding& text : texts) count += text.ids.size();
  return count;
}

void EncoderQueue::Add(EncoderJob job) {
  {
    const std::lock_guard lock(mutex_);
    arrivals_.push_back(std::make_unique<EncoderJob>(std::move(job)));
    ++open_;
  }
  wake_();
}

gs_text_step EncoderQueue::Step() {
  TakeArrivals();
  const Batch batch = Pack();
  const std::set<EncoderJob*> running(batch.owners.begin(), batch.owners.end());
  {
    const std::lock_guard lock(mutex_);
    running_ = running.size();
  }
  std::vector<float> rows(batch.inputs.size() * sizes_.row);
  OwnedStatus failure(Guard([&] { engine_.Encode(batch.inputs, rows.data()); }));
  const float* row = rows.data();
  for (EncoderJob* owner : batch.owners) {
    owner->rows.insert(owner->rows.end(), row, row + sizes_.row);
    row += sizes_.row;
  }
  {
    const std::lock_guard lock(mutex_);
    running_ = 0;
  }
  for (EncoderJob* job : running) {
    if (failure || job->taken == job->texts.size()) Retire(*job, failure.get());
  }
  Check(failure.release());
  return {.struct_size = sizeof(gs_text_step), .tokens = batch.tokens, .has_more = !jobs_.empty()};
}

void EncoderQueue::TakeArrivals() {
  {
    const std::lock_guard lock(mutex_);
    for (auto& job : std::exchange(arrivals_, {})) jobs_.push_back(std::move(job));
  }
  const gs_status left{sizeof(gs_status), "the client has left", nullptr, GS_CANCELLED};
  for (size_t i = jobs_.size(); i-- > 0;) {
    if (jobs_[i]->reply->has_client_left()) Retire(*jobs_[i], &left);
  }
}

// The first job fills the step as far as it can, and then goes to the back. So a large request
// delays a small one by a step, and small ones share theirs.
EncoderQueue::Batch EncoderQueue::Pack() {
  Batch batch;
  for (size_t turns = jobs_.size(); turns > 0; --turns) {
    EncoderJob& job = *jobs_.front();
    const size_t first = job.taken;
    for (; job.taken < job.texts.size(); ++job.taken) {
      const Encoding& text = job.texts[job.taken];
      if (batch.tokens > 0 && batch.tokens + text.ids.size() > sizes_.step_tokens) break;
      batch.inputs.push_back(
          {.ids = text.ids.data(), .id_count = text.ids.size(), .types = text.types.data()});
      batch.owners.push_back(&job);
      batch.tokens += text.ids.size();
    }
    if (job.taken == first) break;
    jobs_.push_back(std::move(jobs_.front()));
    jobs_.pop_front();
  }
  return batch;
}

void EncoderQueue::Retire(EncoderJob& job, const gs_status* failure) {
  Response response;
  const OwnedStatus own_failure(Guard([&] {
    if (failure != nullptr) return;
    if (!std::ranges::all_of(job.rows, [](float value) { return std::isfinite(value); })) {
      Fail(GS_FAILED, "the model's results are not finite");
    }
    response = job.answer(job);
    metrics_.prompt_tokens.Increment(static_cast<double>(job.tokens()));
    metrics_.CountAnswered(job.arrival, job.tokens(), false);
  }));
  if (own_failure) failure = own_failure.get();
  job.ticket.reset();
  {
    const std::lock_guard lock(mutex_);
    --open_;
  }
  if (failure != nullptr) {
    metrics_.aborted.Increment();
    job.reply->Refuse(RefusalOf(failure->code, failure->message));
  } else {
    job.reply->Send(std::move(response));
  }
  jobs_.erase(std::ranges::find(jobs_, &job, &std::unique_ptr<EncoderJob>::get));
}

void EncoderQueue::RefuseAll(const Refusal& refusal) {
  TakeArrivals();
  for (const auto& job : std::exchange(jobs_, {})) job->reply->Refuse(refusal);
}

void EncoderQueue::UpdateMetrics() {
  const std::lock_guard lock(mutex_);
  metrics_.running.Set(static_cast<double>(running_));
  metrics_.waiting.Set(static_cast<double>(open_ - running_));
}

}  // namespace gs::serve
