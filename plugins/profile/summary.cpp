#include "summary.hpp"

#include <algorithm>

namespace gs::profile {
namespace {

struct OperatorTotals {
  std::string op;
  std::string backend;
  Totals totals;
  bool has_traffic = true;  // At all of its sites.
};

double Milliseconds(int64_t ns) { return static_cast<double>(ns) / 1e6; }

std::vector<OperatorTotals> CostliestFirst(const Ranks& ranks) {
  std::map<std::pair<std::string, std::string>, OperatorTotals> by_name;
  for (const auto& [rank, record] : ranks) {
    for (size_t i = 0; i < record.sites.size(); ++i) {
      if (record.site_totals[i].calls == 0) continue;
      const Site& site = record.sites[i];
      OperatorTotals& sum =
          by_name.try_emplace({site.op, site.backend}, OperatorTotals{site.op, site.backend})
              .first->second;
      sum.totals += record.site_totals[i];
      sum.has_traffic = sum.has_traffic && site.has_traffic;
    }
  }
  std::vector<OperatorTotals> operators;
  operators.reserve(by_name.size());
  for (auto& [name, sum] : by_name) operators.push_back(std::move(sum));
  std::ranges::sort(operators, std::greater(), [](const auto& sum) { return sum.totals.ns; });
  return operators;
}

Json OperatorsJson(const Ranks& ranks) {
  const std::vector<OperatorTotals> operators = CostliestFirst(ranks);
  int64_t all_ns = 0;
  for (const OperatorTotals& sum : operators) all_ns += sum.totals.ns;
  Json list = Json::array();
  for (const auto& [op, backend, totals, has_traffic] : operators) {
    Json item = {{"op", op},
                 {"backend", backend},
                 {"calls", totals.calls},
                 {"ms", Milliseconds(totals.ns)},
                 {"share", Milliseconds(totals.ns) / Milliseconds(std::max<int64_t>(all_ns, 1))}};
    if (has_traffic) {
      item["memory"] = {{"source", "computed"},
                        {"bytes_read", totals.traffic.bytes_read},
                        {"bytes_written", totals.traffic.bytes_written},
                        {"gb_per_s", totals.traffic.GigabytesPerSecond(totals.ns)}};
    }
    list.push_back(std::move(item));
  }
  return list;
}

}  // namespace

Json FeatureReports(const RankRecord& record) {
  Json reports = Json::array();
  for (const auto& [backend, report] : record.reports) reports.push_back(Json::parse(report));
  return reports;
}

Json Summary(const Ranks& ranks) {
  Totals runs;
  Totals waits;
  size_t events = 0;
  uint64_t dropped_events = 0;
  for (const auto& [rank, record] : ranks) {
    runs += record.runs;
    waits += record.waits;
    events += record.events.size();
    dropped_events += record.dropped_events;
  }
  return {{"runs", runs.calls},
          {"run_ms", Milliseconds(runs.ns)},
          {"waits", waits.calls},
          {"wait_ms", Milliseconds(waits.ns)},
          {"events", events},
          {"dropped_events", dropped_events},
          {"features", FeatureReports(ranks.at(0))},
          {"operators", OperatorsJson(ranks)}};
}

}  // namespace gs::profile
