// A thread for each model, which loads it, works and unloads it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "gearshift/steps/job.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

// A model stays loaded until Finish, even after a failure, so that no handler finds it gone.
class ModelThreads {
 public:
  ModelThreads(const StepCall& call, const Catalogue& catalogue);
  ~ModelThreads();

  void Start();

  // Returns early when a model gets ready or ends.
  void AwaitNews(std::chrono::milliseconds longest);

  // A model has failed, or has ended its work.
  bool has_any_ended() const;

  bool is_loading() const;

  // Returns once no model works.
  void Stop();

  // Once no handler runs any more. Unloads the models, and throws the first failure.
  void Finish();

  // That of the first model.
  const Job& job() const { return members_.front().job; }

 private:
  struct Member {
    ServedModel& model;
    Job job;
    std::thread thread;
    bool has_ended = false;
    OwnedStatus failure;
  };

  void Run(size_t index);
  bool AwaitTurn(size_t index);
  void MarkReady(Member& member);
  void Work(Member& member, Ranks& ranks);
  void MarkEnded(Member& member);
  void Join();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Member> members_;
  size_t loaded_ = 0;
  bool is_stopping_ = false;
  bool may_unload_ = false;
};

}  // namespace gs::serve
