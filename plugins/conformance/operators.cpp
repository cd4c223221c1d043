// A plugin's own operators and their CPU kernels on made-up nodes, and all kernels on the user's
// models.
#include <nlohmann/json.hpp>

#include "gearshift/io/files.hpp"
#include "open_device.hpp"
#include "probe_search.hpp"

namespace gs::conformance {
namespace {

using Names = std::set<std::string>;

template <typename Table>
std::vector<Table> CopiesOf(const Table* const* tables, size_t count) {
  std::vector<Table> copies(count);
  for (size_t i = 0; i < count; ++i) copies[i] = ReadStruct(tables[i]);
  return copies;
}

std::string ListOf(const Names& names) {
  constexpr size_t kMaxShown = 12;
  std::string text;
  size_t shown = 0;
  for (const std::string& name : names) {
    if (shown == kMaxShown) return StrCat(text, " and ", names.size() - shown, " more");
    text += StrCat(shown++ > 0 ? ", " : "", name);
  }
  return text;
}

// A check passes only if made-up nodes have reached all that it is about.
class Coverage {
 public:
  explicit Coverage(Subject& subject) : subject_(subject) {}

  void Search(const Specimen& specimen) {
    if (words_.empty())
      words_ = WordsOfLibrary(reinterpret_cast<const void*>(specimen.definition.infer));
    const SearchResult found = SearchForNodes(subject_, specimen, words_);
    const char* op = specimen.definition.op;
    taken_ += found.taken;
    if (found.taken == 0) return Miss(op);
    attributes_.insert(found.attributes_tried.begin(), found.attributes_tried.end());
    for (const std::string& name : found.attributes_missed) Miss(StrCat(op, " with ", name));
  }

  void Miss(const std::string& what) { missed_.insert(what); }

  void Conclude() const {
    const std::string done = StrCat("it took ", taken_, " made-up nodes",
                                    attributes_.empty() ? "" : ", with ", ListOf(attributes_));
    subject_.Note(done);
    if (missed_.empty()) return;
    subject_.Skip(StrCat("no made-up node reached ", ListOf(missed_), ", so that takes a --sample",
                         taken_ > 0 ? "; otherwise " + done : ""));
  }

 private:
  Subject& subject_;
  Words words_;
  size_t taken_ = 0;
  Names attributes_;
  Names missed_;
};

void InfersOrRefuses(Subject& subject) {
  const gs_operators& table = *subject.As<gs_operators>().table;
  if (table.operator_count == 0) return subject.Skip("it has kernels alone");
  Coverage coverage(subject);
  for (const gs_operator& definition : CopiesOf(table.operators, table.operator_count)) {
    coverage.Search({definition});
  }
  coverage.Conclude();
}

void WritesItsOutputAndNoMore(Subject& subject) {
  const gs_operators& table = *subject.As<gs_operators>().table;
  if (table.kernel_count == 0) return subject.Skip("it has no kernels");
  const std::vector<gs_operator> operators = CopiesOf(table.operators, table.operator_count);
  const OpenDevice cpu(subject.host(), "backend.cpu",
                       subject.host().Acquire<gs_backend>("backend.cpu", "1", GS_BACKEND_ID));
  Coverage coverage(subject);
  for (const gs_kernel& kernel : CopiesOf(table.kernels, table.kernel_count)) {
    // Only these promise to work at once, without a stream or a model.
    const bool can_run = kernel.backend == std::string_view("cpu") && kernel.attach == nullptr;
    bool is_searched = false;
    for (const gs_operator& definition : operators) {
      if (!can_run || std::strcmp(definition.op, kernel.op) != 0 ||
          std::strcmp(definition.domain, kernel.domain) != 0) {
        continue;
      }
      coverage.Search({definition, &kernel, cpu.get()});
      is_searched = true;
    }
    if (!is_searched) coverage.Miss(kernel.op);
    // Made-up nodes have no constants.
    if (is_searched && kernel.pack_weight != nullptr)
      coverage.Miss(StrCat(kernel.op, "'s packing"));
  }
  coverage.Conclude();
}

// The options of model.verify with which the subject's kernels run, and those of the CPU fenced.
nlohmann::json VerifyOptions(const Subject& subject) {
  const gs_operators table = ReadStruct(subject.As<gs_operators>().table);
  nlohmann::json options;
  options["option"] = {StrCat("prefer=", subject->name), StrCat("fence=", subject->name)};
  for (const gs_kernel& kernel : CopiesOf(table.kernels, table.kernel_count)) {
    if (kernel.backend != std::string_view("cpu")) options["backend"] = kernel.backend;
  }
  if (table.registry != GS_REGISTRY_OPP_KERNEL) return options;
  std::string tags;
  for (const gs_operator& op : CopiesOf(table.operators, table.operator_count)) {
    tags += StrCat(tags.empty() ? "" : ",", op.domain, *op.domain != '\0' ? "." : "", op.op);
  }
  options["opp_kernel"] = tags;
  return options;
}

// The step's own failure only counts the cases; its result has the reason.
void Verify(const Subject& subject, const nlohmann::json& options) {
  const gs_host* host = subject->host;
  std::string text;
  OwnedStatus failure(host->run_step(host, "model.verify", options.dump().c_str(), SinkInto(text)));
  if (!text.empty()) {
    const auto verdict = nlohmann::json::parse(text).at("cases").at(0);
    Require(verdict.at("status") == "passed", verdict.value("reason", ""));
  }
  Check(failure.release());
}

void AddKernelsThatRan(const std::string& trace_path, const gs_operators& table, Names& ran) {
  constexpr size_t kMaxTraceBytes = size_t{1} << 30;
  const std::vector<gs_kernel> kernels = CopiesOf(table.kernels, table.kernel_count);
  const auto trace = nlohmann::json::parse(ReadFile(trace_path, kMaxTraceBytes));
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    if (event.value("cat", "") != "kernel") continue;
    const nlohmann::json& about = event.at("args");
    const std::string backend = about.value("backend", "");
    if (backend == "cpu" && about.value("variant", "") != "fenced") continue;
    for (const gs_kernel& kernel : kernels) {
      if (event.at("name") == kernel.op && backend == kernel.backend) ran.insert(kernel.op);
    }
  }
}

void GivesExpectedOutputs(Subject& subject) {
  const gs_operators& table = *subject.As<gs_operators>().table;
  const auto samples = subject.Samples("a folder for `gearshift model verify`");
  if (samples.empty()) return;
  nlohmann::json options = VerifyOptions(subject);
  Names ran;
  for (const char* const& path : samples) {
    subject.Note(path);
    const std::string trace_path =
        StrCat(subject->scratch_folder, '/', &path - samples.data(), ".json");
    options["cases"] = {path};
    options["profile"] = trace_path;
    Verify(subject, options);
    AddKernelsThatRan(trace_path, table, ran);
  }
  if (ran.empty()) return subject.Skip("the outputs are right, but none of its kernels ran");
  Names others;
  for (const gs_kernel& kernel : CopiesOf(table.kernels, table.kernel_count)) {
    if (!ran.contains(kernel.op)) others.insert(kernel.op);
  }
  subject.Note(
      "they ran ", ListOf(ran), others.empty() ? "" : ", but not ", ListOf(others),
      options.contains("backend") ? "; only kernels of the CPU are held to their bounds" : "");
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
