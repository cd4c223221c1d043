#include "metrics/monitoring.hpp"

#include <prometheus/text_serializer.h>

#include "gearshift/io/step_output.hpp"

namespace gs::serve {

void AddMonitoringRoutes(Routes& routes, const Catalogue& catalogue) {
  const auto add = [&](const char* path, bool is_open, const std::function<Response()>& answer) {
    routes.Add({.method = "GET",
                .pattern = path,
                .error_form = PlainError,
                .handler = [answer](Request&, const ReplyPtr& reply) { reply->Send(answer()); },
                .is_quick = true,
                .is_open = is_open});
  };
  for (const char* path : {"/health/live", "/v2/health/live"}) {
    add(path, true, [] { return JsonResponse({{"live", true}}); });
  }
  // Scripts for other servers poll /health until it says 200, and then send their requests.
  for (const char* path : {"/health", "/health/ready", "/v2/health/ready"}) {
    add(path, true, [&catalogue] {
      const bool is_ready = catalogue.is_ready();
      return JsonResponse({{"ready", is_ready}}, is_ready ? 200 : 503);
    });
  }
  add("/metrics", false, [&catalogue] {
    return Response{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                    .body = prometheus::TextSerializer().Serialize(catalogue.CollectMetrics())};
  });
}

std::function<void(const Route&, int status)> ReplyCounter(Host host,
                                                           prometheus::Registry& registry) {
  auto& replies = prometheus::BuildCounter()
                      .Name(StrCat(kMetricPrefix, "http_requests_total"))
                      .Help("Requests that were answered, by route and status")
                      .Register(registry);
  return [host, &replies](const Route& route, int status) {
    const std::string handler = route.pattern.empty() ? "none" : route.pattern;
    replies.Add({{"handler", handler}, {"status", StrCat(status)}}).Increment();
    host.Log(status == 500 ? GS_LOG_WARNING : GS_LOG_DEBUG, "route ", handler, ": ", status);
  };
}

}  // namespace gs::serve
