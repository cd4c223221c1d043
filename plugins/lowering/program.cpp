#include "program.hpp"

#include "cpu_nodes.hpp"
#include "gearshift/cpp/parallel_for.hpp"
#include "passes/optimize.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

Program::Program(std::shared_ptr<Model> model, GearSet gears, bool uses_cache)
    : model_(std::move(model)) {
  CachedProgram cached;
  std::unique_lock placing(model_->placing_mutex());
  if (CompileCache* cache = uses_cache ? model_->cache() : nullptr) {
    cached = cache->FindProgram(gears, model_->signature(), model_->resources());
    if (cached.entries.empty()) missing_entry_ = cache->NameFor(gears);
    cache_outcome_ = !missing_entry_ && model_->opened_from_cache() ? GS_CACHE_HIT : GS_CACHE_MISS;
  }
  entries_ = std::move(cached.entries);
  if (entries_.empty()) {
    placing.unlock();
    Compile(gears);
    placing.lock();
  }

  std::vector<WeightRequest> requests;
  for (const auto& entry : entries_) entry->RequestWeights(requests);
  model_->resources().PlaceWeights(requests, cached.weights);
  placing.unlock();
  for (const auto& entry : entries_) {
    WithContext([&] { entry->CompileRegions(); }, entry->name());
  }
  sizes_ =
      Lower(entries_, model_->target(), model_->caller_memory(), model_->resources(), lowered_);
  const Target& target = model_->target();
  const std::string warning = WarningAbout(FindCpuNodes(entries_, target), target);
  if (!warning.empty() && model_->IsFirstToWarn()) {
    target.devices().host().Log(GS_LOG_WARNING, warning);
  }
}

size_t Program::EstimatedBytes() const {
  // Its graph, its launch and its plan, by the growth of the heap with gears of transformers.
  constexpr size_t kBytesPerNode = 4096;
  size_t nodes = 0;
  for (const auto& entry : entries_) {
    entry->ForEachGraph([&](const CompiledGraph& each) { nodes += each.graph().nodes.size(); });
  }
  return nodes * kBytesPerNode + sizes_.workspace_bytes;
}

void Program::FinishLoad() const {
  const std::lock_guard lock(finish_mutex_);
  if (is_finished_) return;
  model_->RequireUnchangedFiles();
  is_finished_ = true;
  // A stored program would not tell its kernels of their nodes.
  if (missing_entry_ && model_->attachments().empty()) {
    model_->cache()->StoreProgram(*missing_entry_, entries_);
  }
}

void Program::Compile(GearSet gears) {
  const Graph& graph = model_->graph();
  entries_.resize(gears.count);
  ParallelFor(gears.count, model_->thread_limit(), [&](size_t gear) {
    const size_t inputs = graph.inputs.size();
    entries_[gear] = CompileGear(gear, gears.shapes.subspan(gear * inputs, inputs));
  });
  if (gears.count == 0) {
    entries_.push_back(std::make_unique<CompiledGraph>("dynamic", graph, model_->target()));
  }
  // Known sizes, and the partition, can give a node to another kernel.
  for (const auto& entry : entries_) model_->attachments().Extend(entry->graph(), model_->target());
}

std::unique_ptr<CompiledGraph> Program::CompileGear(size_t gear,
                                                    std::span<const gs_shape> shapes) const {
  const std::string name = StrCat("gear ", gear);
  Graph graph = model_->graph();
  std::string described;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Value& input = graph.values[graph.inputs[i]];
    Require(shapes[i].rank <= GS_MAX_RANK, name, ": input '", input.name, "' has too many axes");
    Require(IsStatic(shapes[i]) && Fits(shapes[i], input), name, ": input '", input.name, "' is ",
            input.shape, ", and cannot be fixed as ", shapes[i]);
    input.Narrow(shapes[i]);
    described += StrCat(i > 0 ? ", " : "", input.name, ' ', input.shape);
  }
  return WithContext(
      [&] {
        Optimize(graph, model_->target());
        model_->resources().ShareConstants(graph);
        return std::make_unique<CompiledGraph>(name, std::move(graph), model_->target());
      },
      name, " (", described, ")");
}

}  // namespace gs::lowering
