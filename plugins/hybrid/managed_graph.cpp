// A graph's life: opened, built, and perhaps built again.
#include "managed_graph.hpp"

#include <algorithm>
#include <utility>

namespace gs::hybrid {
namespace {

Owned<gs_model> OpenModel(const GraphSettings& settings, const gs_model_source& source) {
  // Every build of a graph has the same gears, and ends only when the next one stands. A gear that
  // is added finds its weights packed, or else reads them again.
  OptionList list = settings.options.for_lowering;
  list.emplace_back("fixed_programs", "1");
  const OptionView options(list);
  gs_model* model = nullptr;
  Check(settings.lowering->open_model(settings.lowering.self, &source, options.get(), &model));
  return {model, settings.lowering->close_model};
}

size_t StateCount(const gs_lowering& lowering, const gs_model* model) {
  const bool tells = GS_HAS(gs_lowering, &lowering, state_count) && lowering.state_count != nullptr;
  return tells ? lowering.state_count(model) : 0;
}

bool IsCounted(const gs_run_memory* memory) {
  return memory == nullptr || !GS_HAS(gs_run_memory, memory, flags) ||
         (memory->flags & GS_RUN_EARNS_NO_GEAR) == 0;
}

}  // namespace

ManagedGraph::ManagedGraph(std::shared_ptr<const GraphSettings> settings, const TakenSource& source)
    : settings_(std::move(settings)),
      source_lease_(source.lease),
      model_(OpenModel(*settings_, source.source)),
      signature_(*settings_->lowering->signature(model_.get())),
      router_(signature_, PlanShapes(settings_->options, signature_, settings_->warn),
              StateCount(*settings_->lowering.table, model_.get())) {}

std::shared_ptr<Build> ManagedGraph::BuildIfNeeded() {
  std::shared_ptr<Build> other;  // The new build, then the old one, which goes after the lock.
  std::unique_lock<std::mutex> lock(mutex_);
  if (compiled_) return nullptr;

  const bool leads = attempt_ == nullptr;
  if (leads) attempt_ = std::make_shared<Attempt>();
  const std::shared_ptr<Attempt> attempt = attempt_;
  if (leads) {
    lock.unlock();
    OwnedStatus failure(Guard([&] {
      other = std::make_shared<Build>(*settings_->lowering.table, model_.get(), router_.info(),
                                      settings_->options, settings_->warn);
    }));
    lock.lock();
    if (failure == nullptr) {
      build_.swap(other);
      compiled_ = true;
    }
    *attempt = {true, std::move(failure)};
    attempt_.reset();
    attempt_finished_.notify_all();
  }
  attempt_finished_.wait(lock, [&] { return attempt->finished; });
  if (attempt->failure != nullptr) Fail(attempt->failure->code, attempt->failure->message);
  return leads ? build_ : nullptr;
}

bool ManagedGraph::compiled() const {
  const std::lock_guard lock(mutex_);
  return compiled_;
}

void ManagedGraph::set_compiled(bool flag) {
  const std::lock_guard lock(mutex_);
  if (flag && build_ == nullptr) {
    Fail(GS_FAILED_PRECONDITION, "the compiled flag cannot be set before the graph is built");
  }
  compiled_ = flag;
}

std::shared_ptr<Build> ManagedGraph::CurrentBuild() const {
  const std::lock_guard lock(mutex_);
  if (!compiled_) Fail(GS_FAILED_PRECONDITION, "the graph must be built first");
  return build_;
}

void ManagedGraph::AddGear(std::span<const gs_tensor> inputs) {
  const std::shared_ptr<Build> build = CurrentBuild();
  inputs = router_.WithoutDefaults(inputs);
  if (router_.HasGear(inputs) || build->added_gears().Find(inputs)) return;
  const gs_lowering& lowering = *settings_->lowering.table;
  const auto gear = std::make_shared<AddedGear>(ShapesOf(inputs));
  gear->pool = std::make_unique<ExecutorPool>(
      lowering, CompileAddedGear(lowering, model_.get(), gear->shapes));
  build->added_gears().Add(gear);
}

std::string ManagedGraph::Describe(gs_path path) const {
  const std::shared_ptr<Build> build = CurrentBuild();
  const ExecutorPool* pool = build->Find(path);
  if (pool == nullptr) Fail(GS_NOT_FOUND, "the graph has no ", PathName(path), " path");
  return pool->Describe();
}

gs_cache_outcome ManagedGraph::CacheOutcome() const {
  const std::shared_ptr<Build> build = CurrentBuild();
  gs_cache_outcome worst = GS_CACHE_HIT;
  for (const gs_path path : {GS_PATH_GEAR, GS_PATH_DYNAMIC}) {
    if (const ExecutorPool* pool = build->Find(path)) worst = std::min(worst, pool->CacheOutcome());
  }
  return worst;
}

size_t ManagedGraph::WeightSize() const {
  const std::shared_ptr<Build> build = CurrentBuild();  // Its programs are what is counted.
  return settings_->lowering->weight_size(model_.get());
}

GraphStatistics ManagedGraph::Statistics() const {
  GraphStatistics statistics;
  statistics.gear_totals.struct_size = sizeof(gs_executor_statistics);
  statistics.dynamic_totals.struct_size = sizeof(gs_executor_statistics);
  router_.ReadCounts(statistics);

  const std::shared_ptr<Build> build = LastBuild();
  if (build == nullptr) return statistics;
  if (ExecutorPool* gears = build->Find(GS_PATH_GEAR)) {
    statistics.gear_executors = gears->AddUp(statistics.gear_totals);
  }
  // First, so that whoever sees no shift under way also sees all that it did.
  if (const GearShifter* shifter = build->shifter()) shifter->ReadCounts(statistics);
  for (const auto& gear : build->added_gears().All()) {
    statistics.gear_executors += gear->pool->AddUp(statistics.gear_totals);
    statistics.added_gears.push_back({gear->shapes, gear->hits, gear->Bytes(), gear->number});
  }
  std::ranges::sort(statistics.added_gears, {}, &GraphStatistics::AddedGear::number);
  if (ExecutorPool* dynamic = build->Find(GS_PATH_DYNAMIC)) {
    statistics.dynamic_executors = dynamic->AddUp(statistics.dynamic_totals);
  }
  return statistics;
}

void ManagedGraph::Trim() {
  const std::shared_ptr<Build> build = LastBuild();
  if (build == nullptr) return;
  for (const gs_path path : {GS_PATH_GEAR, GS_PATH_DYNAMIC}) {
    if (ExecutorPool* pool = build->Find(path)) pool->Trim();
  }
  for (const auto& gear : build->added_gears().All()) gear->pool->Trim();
}

std::shared_ptr<Build> ManagedGraph::LastBuild() const {
  const std::lock_guard lock(mutex_);
  return build_;
}

RoutedRun::RoutedRun(std::shared_ptr<ManagedGraph> of, std::span<const gs_tensor> inputs)
    : graph(std::move(of)), build(graph->CurrentBuild()) {
  inputs = graph->router().WithoutDefaults(inputs);
  added_gear = build->added_gears().Find(inputs);
  route = added_gear ? graph->router().Route(inputs, *added_gear) : graph->router().Route(inputs);
}

void RoutedRun::Run(std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                    const gs_run_memory* memory) const {
  ExecutorPool& pool = added_gear ? *added_gear->pool : *build->Find(route.path);
  const bool has_entries = route.path == GS_PATH_GEAR && !added_gear;
  pool.Run(has_entries ? route.gear : 0, inputs, outputs, memory);

  // Only now, since shapes that fail deserve no gear.
  GearShifter* shifter = build->shifter();
  const bool is_shifters = added_gear ? added_gear->is_automatic : !has_entries;
  if (shifter != nullptr && is_shifters && IsCounted(memory) &&
      shifter->Count(graph->router().WithoutDefaults(inputs))) {
    ShiftInBackground(graph, build);
  }
}

void ShiftInBackground(const std::shared_ptr<ManagedGraph>& graph,
                       const std::shared_ptr<Build>& build) noexcept {
  // Each gear is a job of its own, so that graphs take turns, and a removed one ends soon.
  const auto submit = [&] {
    auto job = [weak_graph = std::weak_ptr(graph), weak_build = std::weak_ptr(build)] {
      const std::shared_ptr<ManagedGraph> live_graph = weak_graph.lock();
      const std::shared_ptr<Build> live_build = live_graph ? weak_build.lock() : nullptr;
      if (live_build == nullptr) return;
      bool has_more = false;
      if (OwnedStatus(Guard([&] { has_more = live_build->shifter()->Shift(); })) != nullptr) {
        live_build->shifter()->Abandon();
      }
      if (has_more) ShiftInBackground(live_graph, live_build);
    };
    graph->settings()->shifting_thread->Get().Submit(std::move(job), {1, SIZE_MAX}, [] {});
  };
  if (OwnedStatus(Guard(submit)) != nullptr) build->shifter()->Abandon();
}

}  // namespace gs::hybrid
