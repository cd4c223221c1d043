#include "page/routes.hpp"

#include <algorithm>

#include "gearshift/io/step_output.hpp"

namespace gs::serve {
namespace {

Headers PrivateHeaders() {
  return {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}};
}

Response PageResponse(int status) {
  Response page{status, "text/html; charset=utf-8", std::string(kLivePage), PrivateHeaders()};
  page.headers.emplace_back("Content-Security-Policy",
                            StrCat(kLivePagePolicy, "; frame-ancestors 'none'"));
  return page;
}

// A browser cannot send the key with its first request. The page holds no data, and asks for it.
Response PageOrError(const Refusal& refusal) {
  return refusal.status == 401 ? PageResponse(refusal.status) : PlainError(refusal);
}

// By name, without the prefix. Other labels are summed over, and a histogram is its sum and count.
Json MetricsOfModel(const std::vector<prometheus::MetricFamily>& families,
                    const std::string& model) {
  const prometheus::ClientMetric::Label label{kModelLabel, model};
  Json values = Json::object();
  const auto add = [&](const std::string& name, double value) {
    values[name] = values.value(name, 0.0) + value;
  };
  for (const prometheus::MetricFamily& family : families) {
    for (const prometheus::ClientMetric& metric : family.metric) {
      if (std::count(metric.label.begin(), metric.label.end(), label) == 0) continue;
      const std::string name = family.name.substr(std::string_view(kMetricPrefix).size());
      if (family.type == prometheus::MetricType::Histogram) {
        add(name + "_sum", metric.histogram.sample_sum);
        add(name + "_count", static_cast<double>(metric.histogram.sample_count));
      } else {
        add(name, family.type == prometheus::MetricType::Counter ? metric.counter.value
                                                                 : metric.gauge.value);
      }
    }
  }
  return values;
}

Json SnapshotOf(const Catalogue& catalogue, Clock::time_point start) {
  const std::vector<prometheus::MetricFamily> families = catalogue.CollectMetrics();
  Json models = Json::array();
  for (const auto& model : catalogue.models()) {
    const bool is_ready = model->is_ready();
    Json figures = {{"name", model->name()},
                    {"ready", is_ready},
                    {"metrics", MetricsOfModel(families, model->name())}};
    if (is_ready) {
      figures["kind"] = model->kind();
      figures.update(model->LiveFigures());
    }
    models.push_back(std::move(figures));
  }
  return {{"uptime_seconds", std::chrono::duration<double>(Clock::now() - start).count()},
          {"draining", catalogue.is_draining()},
          {"models", std::move(models)}};
}

Response StoreOfLoad(const Catalogue& catalogue, const std::string& name) {
  ServedModel& model = name.empty() && catalogue.models().size() == 1 ? *catalogue.models()[0]
                                                                      : catalogue.Find(name);
  model.RequireReady();
  Response store{200, "application/vnd.sqlite3", model.LoadStoreBytes(), PrivateHeaders()};
  store.headers.emplace_back("Content-Disposition", R"(attachment; filename="load.db")");
  return store;
}

}  // namespace

void AddPageRoutes(Routes& routes, const Catalogue& catalogue) {
  routes.Add({.method = "GET",
              .pattern = "/",
              .error_form = PageOrError,
              .handler = [](Request&, const ReplyPtr& reply) { reply->Send(PageResponse(200)); },
              .is_quick = true});
  routes.Add({.method = "GET",
              .pattern = "/live",
              .error_form = PlainError,
              .handler =
                  [&catalogue, start = Clock::now()](Request&, const ReplyPtr& reply) {
                    reply->Send(JsonResponse(SnapshotOf(catalogue, start)));
                  },
              .is_quick = true});
  routes.Add({.method = "GET",
              .pattern = "/live/load",
              .error_form = PlainError,
              .handler = [&catalogue](Request& request, const ReplyPtr& reply) {
                reply->Send(StoreOfLoad(catalogue, request.Query("model")));
              }});
}

}  // namespace gs::serve
