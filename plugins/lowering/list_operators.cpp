#include "list_operators.hpp"

#include <map>
#include <set>
#include <tuple>

#include "gearshift/io/step_output.hpp"
#include "onnx/importer.hpp"
#include "operators/builtin.hpp"
#include "passes/composites/composites.hpp"
#include "passes/expand_scan.hpp"
#include "target/installed_operators.hpp"
#include "target/operator_registry.hpp"

namespace gs::lowering {
namespace {

// The import and the passes deal with these, so no table holds them.
constexpr gs_operator kHandledByLowering[] = {
    {.domain = "", .op = "Constant", .first_opset = 1},
    {.domain = "", .op = "If", .first_opset = 1},
    {.domain = "", .op = "Loop", .first_opset = 1},
    {.domain = "", .op = "Scan", .first_opset = kBatchedScanOpset},
    {.domain = "", .op = "SequenceMap", .first_opset = 17},
    {.domain = "gearshift", .op = "State", .first_opset = 1},
};

class OperatorCatalogue {
 public:
  OperatorCatalogue() {
    for (const gs_operator& op : kHandledByLowering) Define(GS_REGISTRY_OPP, op, false);
  }

  void Add(const gs_operators& table) {
    OperatorRegistry().Add(table, nullptr);  // It refuses the tables that a model would not get.
    const gs_registry_tag registry = RegistryOf(table);
    for (const gs_operator* op : std::span(table.operators, table.operator_count)) {
      Define(registry, *op, !HasFlag(*op, GS_OPERATOR_VIEW) && !IsComposite(op->domain, op->op));
    }
    for (const gs_kernel* kernel : std::span(table.kernels, table.kernel_count)) {
      entries_[{registry, kernel->domain, kernel->op}].backends.insert(kernel->backend);
    }
  }

  Json ToJson() const {
    Json list = Json::array();
    for (const auto& [key, entry] : entries_) {
      if (entry.opsets.empty()) continue;  // No node can reach a kernel without an operator.
      const auto& [registry, domain, op] = key;
      list.push_back({{"domain", domain},
                      {"op", op},
                      {"opsets", RangesJson(entry.opsets)},
                      {"needs_kernel", entry.needs_kernel},
                      {"backends", entry.backends},
                      {"registry", registry == GS_REGISTRY_OPP ? "opp" : "opp_kernel"}});
    }
    return list;
  }

 private:
  static constexpr int64_t kNoLastOpset = INT64_MAX;
  using OpsetRanges = std::set<std::pair<int64_t, int64_t>>;

  struct Entry {
    OpsetRanges opsets;
    std::set<std::string> backends;
    bool needs_kernel = false;
  };

  void Define(gs_registry_tag registry, const gs_operator& op, bool needs_kernel) {
    const int64_t limit = *op.domain == '\0' ? kLastOpset : kNoLastOpset;
    Entry& entry = entries_[{registry, op.domain, op.op}];
    entry.opsets.emplace(std::max<int64_t>(op.first_opset, 1),
                         op.last_opset == 0 ? limit : std::min(op.last_opset, limit));
    entry.needs_kernel = entry.needs_kernel || needs_kernel;
  }

  // Ranges that touch are joined.
  static Json RangesJson(const OpsetRanges& ranges) {
    Json list = Json::array();
    int64_t reach = -1;
    for (const auto& [first, last] : ranges) {
      if (first - 1 > reach) list.push_back({{"first", first}});
      reach = std::max(reach, last);
      list.back()["last"] = reach == kNoLastOpset ? Json() : Json(reach);
    }
    return list;
  }

  std::map<std::tuple<gs_registry_tag, std::string, std::string>, Entry> entries_;
};

std::string OpsetsText(const Json& ranges) {
  std::string text;
  for (const Json& range : ranges) {
    const Json& last = range.at("last");
    text += StrCat(text.empty() ? "" : ", ", range.at("first").dump());
    if (last != range.at("first")) text += last.is_null() ? " and later" : " to " + last.dump();
  }
  return text;
}

std::string BackendsText(const Json& op) {
  if (!op.at("needs_kernel").get<bool>()) return "needs none";
  std::string text;
  for (const Json& backend : op.at("backends")) {
    text += StrCat(text.empty() ? "" : ", ", backend.get<std::string>());
  }
  return text.empty() ? "missing" : text;
}

}  // namespace

void ListOperators(const StepCall& call) {
  OperatorCatalogue catalogue;
  catalogue.Add(OperatorTable<AddBuiltinOperators>());
  ForEachInstalledTable(
      call.host(), call.host().FeatureNames(GS_OPERATORS_ID),
      [&](const gs_operators& table, const std::string& /*name*/) { catalogue.Add(table); });

  const Json operators = catalogue.ToJson();
  Table table({"operator", "domain", "opsets", "kernels", "registry"});
  for (const Json& op : operators) {
    const std::string domain = op.at("domain");
    table.AddRow({op.at("op"), domain.empty() ? "ai.onnx" : domain, OpsetsText(op.at("opsets")),
                  BackendsText(op), op.at("registry")});
  }
  SetResult(call, {{"operators", operators}});
  call.SetSummary(table.Text());
}

}  // namespace gs::lowering
