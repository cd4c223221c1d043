// Lends the process's workers to devices.
#include "backend/thread_pool.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "backend/team.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/process.hpp"
#include "gearshift/cpp/usable_cpus.hpp"

namespace gs::cpu {
namespace {

// There is a worker for each processor but the caller's, or more if one device asks for more. So
// devices have workers to themselves while there are enough, and share them after that.
class Staff {
 public:
  Team& Hire(size_t thread_count) {
    const std::lock_guard lock(mutex_);
    const auto idle = std::ranges::find(idle_teams_, thread_count, &Team::thread_count);
    if (idle == idle_teams_.end()) {
      idle_teams_.reserve(teams_.size() + 1);  // So that Dismiss cannot fail.
      return Employ(teams_.emplace_back(LeastBusy(thread_count - 1)));
    }
    Team& team = **idle;
    idle_teams_.erase(idle);
    return Employ(team);
  }

  void Dismiss(Team& team) {
    const std::lock_guard lock(mutex_);
    Release(team, team.workers().size());
  }

 private:
  std::vector<Worker*> LeastBusy(size_t count) {
    const size_t available = std::max(count, UsableCpus() - 1);
    while (workers_.size() < available) workers_.emplace_back();
    std::multimap<size_t, Worker*> by_team_count;
    for (size_t i = 0; i < available; ++i)
      by_team_count.emplace(workers_[i].team_count(), &workers_[i]);
    std::vector<Worker*> chosen;
    for (auto next = by_team_count.begin(); chosen.size() < count; ++next)
      chosen.push_back(next->second);
    return chosen;
  }

  Team& Employ(Team& team) {
    size_t joined = 0;
    try {
      for (; joined < team.workers().size(); ++joined) team.workers()[joined]->JoinTeam();
    } catch (const std::exception& error) {
      Release(team, joined);
      Fail(GS_FAILED, "cannot start ", team.thread_count(), " threads: ", error.what());
    }
    return team;
  }

  void Release(Team& team, size_t joined) {
    for (Worker* worker : team.workers().first(joined)) worker->LeaveTeam();
    idle_teams_.push_back(&team);
  }

  std::mutex mutex_;
  std::deque<Worker> workers_;
  std::deque<Team> teams_;  // Used again and never freed, since a late worker may still look in.
  std::vector<Team*> idle_teams_;
};

}  // namespace

ThreadPool::ThreadPool(size_t thread_count) : thread_count_(thread_count) {
  RefreshThisProcess();
  if (thread_count > 1) Hire();
}

ThreadPool::~ThreadPool() {
  if (team_ != nullptr && hired_in_ == ThisProcess()) PerProcess<Staff>::Shared().Dismiss(*team_);
}

void ThreadPool::Hire() {
  hired_in_ = ThisProcess();
  team_ = nullptr;
  team_ = &PerProcess<Staff>::Shared().Hire(thread_count_);
}

// Null in a forked child that can start no thread. Its loops then run on their callers.
Team* ThreadPool::TeamInThisProcess() noexcept {
  if (hired_in_ != ThisProcess()) gs_status_free(Guard([this] { Hire(); }));
  return team_;
}

void ThreadPool::Run(size_t item_count, Body* body, void* context) {
  const pid_t process = ThisProcess();
  const bool leads = thread_count_ > 1 && item_count > 1 && item_count <= UINT32_MAX &&
                     busy_in_.exchange(process, std::memory_order_acquire) != process;
  if (Team* team = leads ? TeamInThisProcess() : nullptr) {
    team->Run(static_cast<uint32_t>(item_count), body, context);
  } else {
    for (size_t item = 0; item < item_count; ++item) body(context, item, 0);
  }
  if (leads) busy_in_.store(0, std::memory_order_release);
}

}  // namespace gs::cpu
