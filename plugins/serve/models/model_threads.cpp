#include "models/model_threads.hpp"

#include <algorithm>

#include "ranks/role.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {

ModelThreads::ModelThreads(const StepCall& call, const Catalogue& catalogue) {
  for (const auto& model : catalogue.models()) {
    // A process can be a rank of only one model.
    const auto group = members_.empty() ? ServerGroupOptions(call) : std::nullopt;
    members_.push_back({.model = *model, .job = Job(call, &model->tuner().watch(), group)});
  }
}

ModelThreads::~ModelThreads() {
  Stop();
  Join();
}

void ModelThreads::Start() {
  for (size_t index = 0; index < members_.size(); ++index) {
    members_[index].thread = std::thread([this, index] { Run(index); });
  }
}

void ModelThreads::Run(size_t index) {
  Member& member = members_[index];
  const auto load = [&](RankSetup setup) -> Job::Work {
    const std::shared_ptr<ServedModel> loaded(&member.model, std::mem_fn(&ServedModel::Unload));
    loaded->tuner().Prepare(setup.source);
    loaded->Load(setup);
    return [this, &member, loaded](Ranks& ranks) { Work(member, ranks); };
  };
  const auto run = [&] { member.job.Run(member.model.Locate(), load); };
  if (AwaitTurn(index)) {
    member.failure.reset(Guard([&] { WithContext(run, "model '", member.model.name(), "'"); }));
  }
  MarkEnded(member);
}

// Each then sees how much memory the earlier ones have left.
bool ModelThreads::AwaitTurn(size_t index) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return loaded_ == index || is_stopping_; });
  return !is_stopping_;
}

// Gears that the cache remembers are built in the background, and worth a moment.
void ModelThreads::MarkReady(Member& member) {
  constexpr double kLongestWaitForGears = 5;
  for (const Stopwatch waited; waited.seconds() < kLongestWaitForGears;) {
    if (member.model.Gears().at("building") == 0) break;
    AwaitNews(std::chrono::milliseconds(10));
  }
  const std::scoped_lock lock(mutex_);
  member.model.stage_ = ServedModel::Stage::kReady;
  ++loaded_;
  changed_.notify_all();
}

void ModelThreads::Work(Member& member, Ranks& ranks) {
  OwnedStatus failure(Guard([&] {
    member.model.tuner().Start(ranks);
    MarkReady(member);
    member.model.Work(ranks);
    member.model.tuner().Finish();
  }));
  MarkEnded(member);

  // Among ranks a failure ends the process, so the clients hear of it first.
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return may_unload_; });
  Check(failure.release());
}

void ModelThreads::MarkEnded(Member& member) {
  const std::scoped_lock lock(mutex_);
  member.model.stage_ = ServedModel::Stage::kStopped;
  member.has_ended = true;
  changed_.notify_all();
}

void ModelThreads::AwaitNews(std::chrono::milliseconds longest) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest);
}

bool ModelThreads::has_any_ended() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(members_, &Member::has_ended);
}

bool ModelThreads::is_loading() const {
  const std::scoped_lock lock(mutex_);
  return loaded_ < members_.size() && !members_[loaded_].has_ended;
}

void ModelThreads::Stop() {
  std::unique_lock lock(mutex_);
  if (std::exchange(is_stopping_, true)) return;
  changed_.notify_all();
  lock.unlock();
  for (Member& member : members_) member.model.Stop();
  lock.lock();
  const auto is_still = [](const Member& each) {
    return each.has_ended || !each.thread.joinable();
  };
  changed_.wait(lock, [&] { return std::ranges::all_of(members_, is_still); });
}

void ModelThreads::Join() {
  {
    const std::scoped_lock lock(mutex_);
    may_unload_ = true;
  }
  changed_.notify_all();
  for (Member& member : members_) {
    if (member.thread.joinable()) member.thread.join();
  }
}

void ModelThreads::Finish() {
  Join();
  for (Member& member : members_) {
    const bool was_interrupted = member.failure && member.failure->code == GS_CANCELLED;
    if (!was_interrupted) Check(member.failure.release());
  }
}

}  // namespace gs::serve
