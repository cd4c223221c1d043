// Adds, finds, runs and removes graphs.
#include "manager.hpp"

#include <utility>

#include "async_run.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

size_t WorkerLimit(gs_options options) {
  // Each run has the backend's threads, so more than a few at once only take turns on the CPUs.
  constexpr size_t kDefaultWorkers = 2;
  constexpr int64_t kMaxWorkers = 256;
  const std::string_view text = Trim(FindOption(options, "workers"));
  if (text.empty()) return kDefaultWorkers;
  const int64_t limit = WithContext([&] { return ParseInteger(text); }, "workers");
  Require(limit >= 1 && limit <= kMaxWorkers, "workers: ", Quoted{text}, " is not from 1 to ",
          kMaxWorkers);
  return static_cast<size_t>(limit);
}

// Marks this thread as being inside one of a manager's runs, where waiting for them would never
// end. Callbacks can start other runs, so the marks nest.
class InsideRun {
 public:
  explicit InsideRun(const Manager* manager)
      : manager_(manager), outer_(std::exchange(innermost_, this)) {}
  InsideRun(const InsideRun&) = delete;
  InsideRun& operator=(const InsideRun&) = delete;
  ~InsideRun() { innermost_ = outer_; }

  static bool Of(const Manager* manager) {
    const InsideRun* mark = innermost_;
    while (mark != nullptr && mark->manager_ != manager) mark = mark->outer_;
    return mark != nullptr;
  }

 private:
  static inline thread_local const InsideRun* innermost_ = nullptr;
  const Manager* manager_;
  const InsideRun* outer_;
};

[[noreturn]] void FailNotFound(gs_graph_id id) { Fail(GS_NOT_FOUND, "there is no graph ", id); }

}  // namespace

Manager::Manager(Host host, gs_options options)
    : host_(host),
      lowering_(host.Acquire<gs_lowering>("lowering.compiler", "1", GS_LOWERING_ID)),
      workers_(WorkerLimit(options)) {
  const std::shared_ptr<std::promise<void>> lease(new std::promise<void>,
                                                  [](std::promise<void>* ended) {
                                                    ended->set_value();
                                                    delete ended;
                                                  });
  lease_ended_ = lease->get_future();
  lease_ = lease;
}

void Manager::Add(gs_graph_id id, const TakenSource& source, gs_options options) {
  const auto settings = std::make_shared<GraphSettings>();
  {
    const std::lock_guard lock(mutex_);
    RequireFree(id);
    settings->lease = lease_;
  }
  settings->lowering = lowering_;
  settings->warn = [host = host_](const std::string& text) { host.Log(GS_LOG_WARNING, text); };
  settings->options = ParseGraphOptions(options, settings->warn);
  const auto graph = std::make_shared<Graph>(settings, source);

  const std::lock_guard lock(mutex_);
  RequireFree(id);  // Again, since the model was opened with no lock held.
  graphs_.emplace(id, graph);
}

void Manager::ReplaceModel(gs_graph_id id, const TakenSource& source) {
  auto graph = std::make_shared<Graph>(FindForWork(id)->settings(), source);

  const std::lock_guard lock(mutex_);
  RequireOpen();
  // Meanwhile the graph may have been removed, and its id given to one with other options.
  const auto found = graphs_.find(id);
  if (found == graphs_.end() || found->second->settings() != graph->settings()) FailNotFound(id);
  found->second.swap(graph);
}

void Manager::Remove(gs_graph_id id) {
  std::unique_lock lock(mutex_);
  const auto removed = graphs_.extract(id);
  lock.unlock();
  if (removed.empty()) FailNotFound(id);
}

void Manager::Finalize() {
  if (InsideRun::Of(this)) {
    Fail(GS_FAILED_PRECONDITION, "a callback cannot finalize the manager that waits for it");
  }
  std::unique_lock lock(mutex_);
  auto graphs = std::exchange(graphs_, {});
  auto lease = std::exchange(lease_, nullptr);
  lock.unlock();
  graphs.clear();
  lease.reset();
  lease_ended_.wait();
}

std::shared_ptr<Graph> Manager::TryFind(gs_graph_id id) const {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(id);
  return found != graphs_.end() ? found->second : nullptr;
}

std::shared_ptr<Graph> Manager::Find(gs_graph_id id) const {
  std::shared_ptr<Graph> graph = TryFind(id);
  if (graph == nullptr) FailNotFound(id);
  return graph;
}

std::shared_ptr<Graph> Manager::FindForWork(gs_graph_id id) const {
  if (std::shared_ptr<Graph> graph = TryFind(id)) return graph;
  const std::lock_guard lock(mutex_);
  RequireOpen();
  FailNotFound(id);
}

void Manager::Run(gs_graph_id id, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                  const gs_run_memory* memory, gs_route* out_route) {
  const RoutedRun run = Accept(id, inputs);
  if (out_route != nullptr) *out_route = run.route;
  const InsideRun mark(this);
  run.build->Run(run.route, inputs, outputs, memory);
}

void Manager::RunAsync(gs_graph_id id, const gs_async_run& request) {
  const std::span inputs(request.inputs, request.input_count);
  workers_.Submit([this, run = std::make_shared<AsyncRun>(Accept(id, inputs), request)] {
    const InsideRun mark(this);
    run->Complete();
  });
}

RoutedRun Manager::Accept(gs_graph_id id, std::span<const gs_tensor> inputs) const {
  RoutedRun run{.graph = FindForWork(id)};
  run.build = run.graph->CurrentBuild();
  run.route = run.graph->router().Route(inputs);
  return run;
}

void Manager::RequireOpen() const {
  if (lease_ == nullptr) Fail(GS_FAILED_PRECONDITION, "the graph manager has been finalized");
}

void Manager::RequireFree(gs_graph_id id) const {
  RequireOpen();
  if (graphs_.contains(id)) Fail(GS_ALREADY_EXISTS, "there is already a graph ", id);
}

}  // namespace gs::hybrid
