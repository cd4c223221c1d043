// Adds, finds, runs and removes graphs.
#include "manager.hpp"

#include <optional>
#include <utility>

#include "async_run.hpp"
#include "gearshift/cpp/options.hpp"

namespace gs::hybrid {
namespace {

Workers::Limits ReadLimits(Host host, gs_options given) {
  const OptionList checked = CheckedOptions(host, "hybrid.manager@1:create", given);
  const OptionView options(checked);
  return {.threads = NumberOption<size_t>(options.get(), "workers"),
          .queue_length = NumberOption<size_t>(options.get(), "queue_length")};
}

// Copies of the result hold the lease, which goes after the graph.
std::shared_ptr<ManagedGraph> Leased(const std::shared_ptr<ManagedGraph>& graph,
                                     std::shared_ptr<void> lease) {
  struct Both {
    std::shared_ptr<void> lease;
    std::shared_ptr<ManagedGraph> graph;
  };
  return {std::make_shared<Both>(std::move(lease), graph), graph.get()};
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
      limits_(ReadLimits(host, options)) {
  BeginLease();
}

void Manager::BeginLease() {
  const std::shared_ptr<std::promise<void>> lease(new std::promise<void>,
                                                  [](std::promise<void>* ended) {
                                                    ended->set_value();
                                                    delete ended;
                                                  });
  lease_ended_ = lease->get_future();
  lease_ = lease;
  leased_in_ = ThisProcess();
}

// The parent's lease may never end here, since the threads that were in its runs are gone.
void Manager::AdoptAfterFork() {
  const bool is_finalized = lease_ == nullptr;
  BeginLease();
  for (auto& [id, graph] : graphs_) graph = Leased(graph, lease_);
  if (is_finalized) lease_.reset();
}

std::unique_lock<std::mutex> Manager::Lock() {
  std::unique_lock<std::mutex> lock(mutex_);
  if (leased_in_ != ThisProcess()) AdoptAfterFork();
  return lock;
}

void Manager::Add(gs_graph_id id, const TakenSource& source, gs_options options) {
  std::shared_ptr<void> lease;
  {
    const auto lock = Lock();
    RequireFree(id);
    lease = lease_;
  }
  const auto settings = std::make_shared<GraphSettings>();
  settings->lowering = lowering_;
  settings->shifting_thread = &shifting_thread_;
  settings->warn = [host = host_](const std::string& text) { host.Log(GS_LOG_WARNING, text); };
  const OptionList checked = CheckedOptions(host_, "hybrid.manager@1", options);
  settings->options = ParseGraphOptions(OptionView(checked).get());
  const auto graph = std::make_shared<ManagedGraph>(settings, source);

  const auto lock = Lock();
  RequireFree(id);  // Again, since the model was opened with no lock held.
  graphs_.emplace(id, Leased(graph, lease));
}

void Manager::ReplaceModel(gs_graph_id id, const TakenSource& source) {
  const std::shared_ptr<ManagedGraph> old = FindForWork(id);
  const auto graph = std::make_shared<ManagedGraph>(old->settings(), source);

  std::shared_ptr<ManagedGraph> replaced;  // It goes after the lock.
  const auto lock = Lock();
  RequireOpen();
  // Meanwhile the graph may have been removed, and its id given to one with other options.
  const auto found = graphs_.find(id);
  if (found == graphs_.end() || found->second->settings() != graph->settings()) FailNotFound(id);
  replaced = std::exchange(found->second, Leased(graph, lease_));
}

void Manager::Remove(gs_graph_id id) {
  auto lock = Lock();
  const auto removed = graphs_.extract(id);
  lock.unlock();
  if (removed.empty()) FailNotFound(id);
}

void Manager::Finalize() {
  if (InsideRun::Of(this)) {
    Fail(GS_FAILED_PRECONDITION, "a callback cannot finalize the manager that waits for it");
  }
  auto lock = Lock();
  auto graphs = std::exchange(graphs_, {});
  auto lease = std::exchange(lease_, nullptr);
  const std::shared_future<void> lease_ended = lease_ended_;
  lock.unlock();
  graphs.clear();
  lease.reset();
  lease_ended.wait();
}

std::shared_ptr<ManagedGraph> Manager::TryFind(gs_graph_id id) {
  const auto lock = Lock();
  const auto found = graphs_.find(id);
  return found != graphs_.end() ? found->second : nullptr;
}

std::shared_ptr<ManagedGraph> Manager::Find(gs_graph_id id) {
  std::shared_ptr<ManagedGraph> graph = TryFind(id);
  if (graph == nullptr) FailNotFound(id);
  return graph;
}

std::shared_ptr<ManagedGraph> Manager::FindForWork(gs_graph_id id) {
  if (std::shared_ptr<ManagedGraph> graph = TryFind(id)) return graph;
  [[maybe_unused]] const auto lock = Lock();
  RequireOpen();
  FailNotFound(id);
}

void Manager::Run(gs_graph_id id, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                  const gs_run_memory* memory, gs_route* out_route) {
  const RoutedRun run(FindForWork(id), inputs);
  if (out_route != nullptr) *out_route = run.route;
  std::optional<RunOrder::Ticket> ticket;
  if (RunOrder* order = run.graph->run_order()) {
    ticket.emplace(*order, RunOrder::Caller::kOwnThread);
    if (InsideRun::Of(this) && ticket->IsBehindWorker()) {
      Fail(GS_FAILED_PRECONDITION, "a callback cannot wait for the asynchronous runs of a model ",
           "with state; submit this run as one of them");
    }
    ticket->AwaitTurn(memory);
  }
  const InsideRun mark(this);
  run.Run(inputs, outputs, memory);
}

void Manager::RunAsync(gs_graph_id id, const gs_async_run& request) {
  const std::span inputs(request.inputs, request.input_count);
  Workers::Limits limits = limits_;
  if (InsideRun::Of(this)) limits.queue_length = SIZE_MAX;  // It might be waiting for itself.
  auto accepted = std::make_shared<AsyncRun>(RoutedRun(FindForWork(id), inputs), request);
  const auto take_place = [run = accepted.get()] { run->TakePlace(); };
  auto job = [this, run = std::move(accepted)] {
    const InsideRun mark(this);
    run->Complete();
  };
  workers_.Get().Submit(std::move(job), limits, take_place);
}

void Manager::RequireOpen() const {
  if (lease_ == nullptr) Fail(GS_FAILED_PRECONDITION, "the graph manager has been finalized");
}

void Manager::RequireFree(gs_graph_id id) const {
  RequireOpen();
  if (graphs_.contains(id)) Fail(GS_ALREADY_EXISTS, "there is already a graph ", id);
}

}  // namespace gs::hybrid
