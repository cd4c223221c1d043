#include "step/serve.hpp"

#include <csignal>

#include "gearshift/steps/load_recording.hpp"
#include "metrics/monitoring.hpp"
#include "models/model_threads.hpp"
#include "ranks/launcher.hpp"
#include "ranks/role.hpp"
#include "step/parts.hpp"
#include "step/pid_file.hpp"
#include "step/server_settings.hpp"
#include "step/stop_signals.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {
namespace {

constexpr std::chrono::milliseconds kLookForSignals(50);
constexpr std::chrono::milliseconds kLookForRequests(5);
constexpr std::chrono::milliseconds kDrainBeforeKill(400);

std::string NamesText(const Catalogue& catalogue) {
  std::string names;
  for (const auto& model : catalogue.models()) {
    names += StrCat(names.empty() ? "" : ", ", model->name());
  }
  return names;
}

// From listening to the last reply.
class Service {
 public:
  Service(const StepCall& call, Catalogue& catalogue, ModelThreads& models, ServerSettings settings)
      : host_(call.host()),
        drain_time_(SecondsOption(call, "drain_timeout")),
        pid_path_(call.Text("pid_file")),
        has_ranks_(RoleOf(call) == Role::kLeader),
        catalogue_(catalogue),
        models_(models),
        server_(std::move(settings), RoutesOf(call, catalogue)) {}

  std::string address() const { return "http://" + server_.address().Text(); }

  // Returns how many requests it gave up.
  size_t Run() {
    int signal = 0;
    bool is_doomed = false;
    {
      const StopSignals signals;
      const PidFile pid_file(pid_path_);
      host_.Log(GS_LOG_DEBUG, "listening on ", server_.address().Text(), " while the models load");
      models_.Start();
      ServeUntil(signals);
      Drain(signals);
      signal = signals.received();
      is_doomed = IsDoomed(signals);
    }
    const size_t unfinished = server_.open_requests();
    if (is_doomed) server_.RefuseOpenRequests();
    // Only the host can break off a download, a compilation, or the wait for a rank that is gone.
    if (signal != 0 && (models_.is_loading() || is_doomed)) std::raise(signal);
    models_.Stop();
    return unfinished;
  }

 private:
  bool CanServe() const {
    return !models_.has_any_ended() && host_.table()->is_cancelled(host_.table()) == 0;
  }

  // mpirun is ending the job, so a step may never return.
  bool IsDoomed(const StopSignals& signals) const { return has_ranks_ && signals.is_from_parent(); }

  void ServeUntil(const StopSignals& signals) {
    bool is_announced = false;
    while (signals.received() == 0 && CanServe()) {
      if (!is_announced && catalogue_.is_ready()) {
        is_announced = true;
        host_.Log(GS_LOG_INFO, "ready at ", address(), " with ", NamesText(catalogue_));
      }
      models_.AwaitNews(kLookForSignals);
    }
  }

  void Drain(const StopSignals& signals) {
    server_.BeginDrain();
    catalogue_.BeginDrain();
    if (const size_t open = server_.open_requests(); open > 0 && CanServe()) {
      host_.Log(GS_LOG_INFO, "finishing the open requests (", open, "); Ctrl-C ends them at once");
    }
    Clock::time_point deadline = Clock::now() + drain_time_;
    while (server_.open_requests() > 0 && CanServe() && !signals.is_impatient() &&
           Clock::now() < deadline) {
      if (IsDoomed(signals)) deadline = std::min(deadline, Clock::now() + kDrainBeforeKill);
      models_.AwaitNews(kLookForRequests);
    }
  }

  Host host_;
  Clock::duration drain_time_;
  std::string pid_path_;
  bool has_ranks_;
  Catalogue& catalogue_;
  ModelThreads& models_;
  Server server_;
};

std::string UnfinishedText(const Json& result) {
  const size_t count = result.value("unfinished", 0);
  return count > 0 ? StrCat("Requests given up: ", count, ".\n") : "";
}

// A server that has had no request ends well all the same.
void SaveLoad(const StepCall& call, const LoadRecording& recording, const LoadHistory& history) {
  if (const gs_observer* recorder = recording.observer()) {
    if (history.empty()) {
      call.host().Log(GS_LOG_WARNING, "no token has reached an expert, so no load is recorded");
      return call.SetJson("store", "null");
    }
    history.Replay(*recorder, [&] { recording.EndWindow(); });
  }
  recording.Save();
}

void Listen(const StepCall& call, Catalogue& catalogue, ServerSettings settings) {
  settings.on_reply = ReplyCounter(call.host(), catalogue.registry());
  const LoadRecording recording(call);
  ModelThreads models(call, catalogue);

  Json result;
  {
    Service service(call, catalogue, models, std::move(settings));
    result["address"] = service.address();
    result["unfinished"] = service.Run();
  }
  models.Finish();

  for (const auto& model : catalogue.models()) result["models"].push_back(model->name());
  SetResult(call, result);
  SaveLoad(call, recording, catalogue.models().front()->tuner().watch().History());
  call.SetSummary(StrCat(UnfinishedText(result), models.job().SaveProfile()));
}

}  // namespace

void Serve(const StepCall& call) {
  const Role role = RoleOf(call);
  Catalogue catalogue;
  if (role == Role::kFollower) {
    AddModels(call, catalogue);
    return Follow(call, *catalogue.models().front());
  }
  ServerSettings settings = ReadServerSettings(call);
  AddModels(call, catalogue);
  if (role != Role::kLauncher) return Listen(call, catalogue, std::move(settings));
  const Json result = LaunchRanks(call, settings.access.key);
  SetResult(call, result);
  call.SetSummary(UnfinishedText(result));
}

}  // namespace gs::serve
