#include "report_step.hpp"

#include "gearshift/backend.h"
#include "gearshift/io/step_output.hpp"

namespace gs::feature {
namespace {

Json VersionJson(std::optional<uint64_t> version) { return version ? Json(*version) : Json(); }

Json ReportJson(const Negotiator& negotiator, const std::string& backend) {
  const std::shared_ptr<const FeatureTable> table = negotiator.TableOf(backend);
  Json features = Json::array();
  for (const std::string& name : table->Names()) {
    const Decision decision = table->IsSupportFeature(name);
    features.push_back({{"name", name},
                        {"version", VersionJson(decision.version)},
                        {"provider_version", VersionJson(decision.provider_version)},
                        {"supported", decision.supported()},
                        {"reason", decision.reason_text()},
                        {"info", decision.info}});
  }
  return {{"backend", backend}, {"features", features}};
}

// One that does not load must not hide the others.
std::vector<std::string> InitInstalledBackends(Host host, Negotiator& negotiator) {
  constexpr std::string_view kPrefix = "backend.";
  std::vector<std::string> backends;
  for (const std::string& name : host.FeatureNames(GS_BACKEND_ID)) {
    if (!name.starts_with(kPrefix)) continue;
    try {
      negotiator.Init(name.substr(kPrefix.size()));
      backends.push_back(name.substr(kPrefix.size()));
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, name, " is left out: ", error.what());
    }
  }
  return backends;
}

std::string ReportsTable(const Json& reports) {
  const auto version = [](const Json& number) { return number.is_null() ? "-" : number.dump(); };
  Table table({"backend", "feature", ">ours", ">theirs", "supported", "reason", "backend's note"});
  for (const Json& report : reports) {
    for (const Json& feature : report.at("features")) {
      table.AddRow({report.at("backend"), feature.at("name"), version(feature.at("version")),
                    version(feature.at("provider_version")), feature.at("supported") ? "yes" : "no",
                    feature.at("reason"), feature.at("info")});
    }
  }
  return table.Text();
}

}  // namespace

std::string ReportText(const Negotiator& negotiator, const std::string& backend) {
  return JsonText(ReportJson(negotiator, backend));
}

void ReportStep(const StepCall& call) {
  auto& negotiator = call.state<Negotiator>();
  std::vector<std::string> backends = call.Texts("backend");
  for (const std::string& backend : backends) negotiator.Init(backend);
  if (backends.empty()) backends = InitInstalledBackends(call.host(), negotiator);

  Json reports = Json::array();
  for (const std::string& backend : backends) reports.push_back(ReportJson(negotiator, backend));
  SetResult(call, {{"backends", reports}});
  call.SetSummary(reports.empty() ? "No backend is installed.\n" : ReportsTable(reports));
}

}  // namespace gs::feature
