#include "model.hpp"

#include <sched.h>

#include <limits>

#include "passes/optimize.hpp"
#include "support/options.hpp"

namespace gs::lowering {
namespace {

size_t UsableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

// Exporters often declare the sizes of their sample run, so only the names are kept.
void CompleteOutput(DeclaredPort& port, const Value& inferred) {
  if (port.type != 0 && port.type != inferred.type) {
    Fail(GS_INVALID_ARGUMENT, "output '", port.name, "' is declared as ", TypeName(port.type),
         ", but the graph gives ", TypeName(inferred.type));
  }
  port.type = inferred.type;
  const bool same_rank = port.shape.rank == inferred.shape.rank;
  if (!same_rank) port.symbols.assign(inferred.shape.rank, "");
  port.shape.rank = inferred.shape.rank;
  for (size_t axis = 0; axis < port.shape.rank; ++axis) {
    port.shape.sizes[axis] = std::max<int64_t>(inferred.shape.sizes[axis], GS_UNKNOWN_SIZE);
  }
}

gs_port PortOf(const DeclaredPort& declared) {
  gs_port port{.struct_size = sizeof(gs_port),
               .name = declared.name.c_str(),
               .type = declared.type,
               .shape = declared.shape};
  for (size_t axis = 0; axis < GS_MAX_RANK; ++axis) {
    port.symbols[axis] = axis < declared.symbols.size() ? declared.symbols[axis].c_str() : "";
  }
  return port;
}

}  // namespace

Model::Model(Host host, const gs_model_source& source, gs_options options)
    : target_(host, options, source),
      thread_limit_(CountOption(options, "threads", UsableCpus())),
      memory_limit_bytes_(
          CountOption(options, "memory_limit_bytes", std::numeric_limits<size_t>::max())) {
  WithContext([&] { Import(source.path); }, source.path);
  BuildSignature();
}

void Model::Import(const std::string& path) {
  Refusals refusals;
  imported_ = ImportModel(path, refusals);
  Graph& graph = imported_.graph;
  imported_operators_ = graph.CountOperators();
  Optimize(graph, target_, std::move(refusals));
  resources_.ShareConstants(graph);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    CompleteOutput(imported_.outputs[i], graph.values[graph.outputs[i]]);
  }
  attachments_.Extend(graph, target_, Attachments::Stage::kImported);
}

void Model::BuildSignature() {
  for (const DeclaredPort& port : imported_.inputs) ports_.push_back(PortOf(port));
  for (const DeclaredPort& port : imported_.outputs) ports_.push_back(PortOf(port));
  for (const gs_port& port : ports_) port_list_.push_back(&port);
  signature_ = {.struct_size = sizeof(gs_signature),
                .name = imported_.name.c_str(),
                .inputs = port_list_.data(),
                .input_count = imported_.inputs.size(),
                .outputs = port_list_.data() + imported_.inputs.size(),
                .output_count = imported_.outputs.size()};
}

}  // namespace gs::lowering
