#include "step/serve.hpp"

#include <csignal>

#include "metrics/monitoring.hpp"
#include "models/model_threads.hpp"
#include "step/parts.hpp"
#include "step/server_settings.hpp"
#include "step/stop_signals.hpp"

namespace gs::serve {
namespace {

constexpr std::chrono::milliseconds kLookForSignals(50);
constexpr std::chrono::milliseconds kLookForRequests(5);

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
        catalogue_(catalogue),
        models_(models),
        server_(std::move(settings), RoutesOf(call, catalogue)) {}

  std::string address() const { return "http://" + server_.address().Text(); }

  // Returns how many requests it gave up.
  size_t Run() {
    int signal = 0;
    {
      const StopSignals signals;
      host_.Log(GS_LOG_DEBUG, "listening on ", server_.address().Text(), " while the models load");
      models_.Start();
      ServeUntil(signals);
      Drain(signals);
      signal = signals.received();
    }
    const size_t unfinished = server_.open_requests();
    // Only the host can break a download or a compilation off.
    if (signal != 0 && models_.is_loading()) std::raise(signal);
    models_.Stop();
    return unfinished;
  }

 private:
  bool CanServe() const {
    return !models_.has_any_ended() && host_.table()->is_cancelled(host_.table()) == 0;
  }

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
    const Clock::time_point deadline = Clock::now() + drain_time_;
    while (server_.open_requests() > 0 && CanServe() && !signals.is_impatient() &&
           Clock::now() < deadline) {
      models_.AwaitNews(kLookForRequests);
    }
  }

  Host host_;
  Clock::duration drain_time_;
  Catalogue& catalogue_;
  ModelThreads& models_;
  Server server_;
};

}  // namespace

void Serve(const StepCall& call) {
  ServerSettings settings = ReadServerSettings(call);
  Catalogue catalogue;
  AddModels(call, catalogue);
  settings.on_reply = ReplyCounter(call.host(), catalogue.registry());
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
  const size_t unfinished = result["unfinished"];
  call.SetSummary(StrCat(unfinished > 0 ? StrCat("Requests given up: ", unfinished, ".\n") : "",
                         models.job().SaveProfile()));
}

}  // namespace gs::serve
