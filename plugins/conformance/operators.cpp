// A plugin's own operators and their CPU kernels on made-up nodes, and all kernels on the user's
// models.
#include <nlohmann/json.hpp>

#include "open_device.hpp"
#include "probe_node.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

constexpr int kProbes = 60;

std::vector<gs_operator> OperatorsOf(const gs_operators& table) {
  std::vector<gs_operator> operators(table.operator_count);
  for (size_t i = 0; i < operators.size(); ++i) operators[i] = ReadStruct(table.operators[i]);
  return operators;
}

void InfersOrRefuses(Subject& subject) {
  const std::vector<gs_operator> operators = OperatorsOf(*subject.As<gs_operators>().table);
  size_t accepted = 0;
  for (const gs_operator& definition : operators) {
    for (int i = 0; i < kProbes; ++i) accepted += ProbeNode(subject, definition).Infer() ? 1 : 0;
  }
  subject.Note("it took ", accepted, " of ", operators.size() * kProbes, " made-up nodes");
  if (operators.empty()) subject.Skip("it has kernels alone");
}

size_t CountRuns(Subject& subject, const gs_operator& definition, const gs_kernel& kernel,
                 gs_device* device) {
  size_t runs = 0;
  for (int i = 0; i < kProbes; ++i) {
    ProbeNode node(subject, definition);
    const auto first = node.Infer() ? node.Run(kernel, device, 0) : std::nullopt;
    if (!first) continue;
    ++runs;
    Require(
        (definition.flags & GS_OPERATOR_NEVER_FOLDED) != 0 || node.Run(kernel, device, 1) == first,
        "two runs differ, so it leaves part of the output unwritten, or reads memory before "
        "it writes it");
  }
  return runs;
}

void WritesItsOutputAndNoMore(Subject& subject) {
  const gs_operators& table = *subject.As<gs_operators>().table;
  const std::vector<gs_operator> operators = OperatorsOf(table);
  const OpenDevice cpu(subject.host().Acquire<gs_backend>("backend.cpu", "1", GS_BACKEND_ID));
  size_t runs = 0;
  for (const gs_kernel* offered : std::span(table.kernels, table.kernel_count)) {
    const gs_kernel kernel = ReadStruct(offered);
    // Only these promise to work at once, without a stream or a model.
    if (kernel.backend != std::string_view("cpu") || kernel.attach != nullptr) continue;
    for (const gs_operator& definition : operators) {
      if (std::strcmp(definition.op, kernel.op) == 0 &&
          std::strcmp(definition.domain, kernel.domain) == 0) {
        runs += CountRuns(subject, definition, kernel, cpu.get());
      }
    }
  }
  subject.Note(runs, " runs");
  if (runs == 0) subject.Skip("no CPU kernel ran a made-up node of its own operators");
}

void GivesExpectedOutputs(Subject& subject) {
  const gs_operators& table = *subject.As<gs_operators>().table;
  const char* backend = table.kernel_count > 0 ? table.kernels[0]->backend : "cpu";
  for (const char* path : subject.Samples("a folder for `gearshift model verify`")) {
    subject.Note(path);
    subject.host().RunStep("model.verify",
                           nlohmann::json{{"cases", {path}}, {"backend", backend}}.dump());
    subject.Note("");
  }
}

}  // namespace

Suite OperatorSuite() {
  static constexpr gs_check kChecks[] = {
      MakeCheck<InfersOrRefuses>(GS_OPERATORS_ID, "shapes"),
      MakeCheck<WritesItsOutputAndNoMore>(GS_OPERATORS_ID, "kernels"),
      MakeCheck<GivesExpectedOutputs>(GS_OPERATORS_ID, "samples")};
  return kChecks;
}

}  // namespace gs::conformance
