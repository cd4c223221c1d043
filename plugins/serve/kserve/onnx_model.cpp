#include "kserve/onnx_model.hpp"

#include "gearshift/cpp/signature.hpp"
#include "gearshift/cpp/usable_memory.hpp"
#include "gearshift/steps/gear_figures.hpp"
#include "gearshift/steps/job.hpp"
#include "http/routes.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {
namespace {

constexpr gs_graph_id kServedGraph = 0;
constexpr size_t kMaxOutputBytes = size_t{1} << 30;

// What a run calls back.
struct RunContext {
  static void* Allocate(void* context, size_t output, gs_type type, const gs_shape* shape,
                        size_t bytes) noexcept {
    auto& run = *static_cast<RunContext*>(context);
    HostTensor& tensor = run.outputs[output];
    tensor = {.type = type, .shape = *shape};
    run.output_bytes += bytes;
    if (run.output_bytes > kMaxOutputBytes) return nullptr;
    const OwnedStatus failure(Guard([&] { tensor.bytes.resize(bytes); }));
    return tensor.bytes.data();
  }

  static int32_t IsCancelled(void* context) noexcept {
    return static_cast<RunContext*>(context)->is_unwanted() ? 1 : 0;
  }

  std::function<bool()> is_unwanted;
  Tensors outputs;
  size_t output_bytes = 0;
};

void RequireOnlyTensors(std::span<const gs_port* const> ports) {
  for (const gs_port* port : ports) {
    RequireSupport(!PortHas(*port, kPortHoldsItems), "'", port->name,
                   "' is a sequence or an optional, and KServe carries only tensors");
  }
}

double SecondsAfter(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

void OnnxModel::Load(const RankSetup& setup) {
  // A small request can ask for huge tensors, as through the shape of an Expand.
  const OptionList defaults = {{"memory_limit_bytes", StrCat(UsableMemory() / 2)}};
  manager_ = std::make_unique<GraphManager>(host());
  manager_->AddGraph(kServedGraph, setup.source, OptionsOf(setup, defaults));
  signature_ = &manager_->Signature(kServedGraph);
  RequireOnlyTensors({signature_->inputs, signature_->input_count});
  RequireOnlyTensors({signature_->outputs, signature_->output_count});
  if (settings().max_batch > 0) RequireRows(*signature_);
  manager_->BuildGraph(kServedGraph);
}

void OnnxModel::Unload() {
  queue_.clear();
  manager_.reset();
}

const gs_signature& OnnxModel::signature() const {
  RequireReady();
  return *signature_;
}

void OnnxModel::Submit(const Request& request, const ReplyPtr& reply) {
  try {
    Ticket ticket = Admit();
    Waiting waiting{ReadInference(request, *signature_), reply, std::move(ticket), request.arrival};
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(waiting));
  } catch (...) {
    failures_.Increment();
    throw;
  }
  has_work_.notify_one();
  reply->OnClientLeft([this] { DropAbandoned(); });
}

void OnnxModel::DropAbandoned() {
  const std::scoped_lock lock(mutex_);
  queue_.remove_if(std::mem_fn(&Waiting::is_abandoned));
}

void OnnxModel::Stop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_one();
}

void OnnxModel::UpdateMetrics() {
  const std::scoped_lock lock(mutex_);
  pending_.Set(static_cast<double>(queue_.size()));
  waiting_.Set(pending_.Value());
}

Json OnnxModel::Gears() const { return GearFigures(*manager_, kServedGraph); }

void OnnxModel::Work(Ranks&) {
  for (Batch batch; !(batch = AwaitBatch()).empty(); batch.clear()) {
    running_.Set(static_cast<double>(batch.size()));
    for (const Waiting& request : batch) queue_time_.Increment(1e6 * SecondsAfter(request.arrival));
    if (batch.size() == 1 || !TryTogether(batch)) {
      for (Waiting& request : batch) RunAlone(request);
    }
    tuner().AfterStep();
  }
}

// The oldest request, and those that can run with it. None waits for company: batches form by
// themselves while the model is busy. Empty after Stop.
OnnxModel::Batch OnnxModel::AwaitBatch() {
  std::unique_lock lock(mutex_);
  while (!has_work_.wait_for(lock, tuner().patience(),
                             [&] { return is_stopping_ || !queue_.empty(); })) {
    lock.unlock();
    tuner().WhileIdle();
    lock.lock();
  }
  Batch batch;
  if (is_stopping_) return batch;
  batch.splice(batch.end(), queue_, queue_.begin());
  const Tensors& first = batch.front().inference.inputs;
  const size_t most = settings().max_batch;
  size_t rows = RowsOf(first);
  for (auto next = queue_.begin(); next != queue_.end() && rows > 0 && rows < most;) {
    const auto other = next++;
    const size_t more = RowsOf(other->inference.inputs);
    if (more == 0 || rows + more > most || !HaveLikeRows(first, other->inference.inputs)) continue;
    batch.splice(batch.end(), queue_, other);
    rows += more;
  }
  return batch;
}

// False if the run fails, which may be the fault of one request alone.
bool OnnxModel::TryTogether(Batch& batch) {
  Tensors inputs;
  Tensors outputs;
  const OwnedStatus failure(Guard([&] {
    for (const Waiting& request : batch) AppendRows(inputs, request.inference.inputs);
    outputs = Run(inputs, [&] { return std::ranges::all_of(batch, &Waiting::is_abandoned); });
  }));
  if (failure || RowsOf(outputs) != RowsOf(inputs)) return false;
  size_t first = 0;
  for (Waiting& request : batch) {
    const size_t rows = RowsOf(request.inference.inputs);
    Answer(request, [&] { return ViewRows(outputs, first, rows); });
    first += rows;
  }
  return true;
}

void OnnxModel::RunAlone(Waiting& request) {
  Tensors outputs;
  Answer(request, [&] {
    outputs = Run(request.inference.inputs, [&] { return request.is_abandoned(); });
    return Views(outputs);
  });
}

Tensors OnnxModel::Run(const Tensors& inputs, const std::function<bool()>& is_abandoned) {
  RunContext run{[&] { return is_stopping_ || is_abandoned(); }, Tensors(signature_->output_count)};
  const gs_run_memory memory{.struct_size = sizeof(memory),
                             .is_cancelled = RunContext::IsCancelled,
                             .cancel_context = &run};
  const OwnedStatus failure(Guard([&] {
    manager_->RunGraphIn(kServedGraph, Views(inputs), memory, {&run, RunContext::Allocate});
  }));
  Require(run.output_bytes <= kMaxOutputBytes, "the outputs may have at most ", kMaxOutputBytes,
          " bytes");
  if (failure) {
    // Sending it again would not help.
    Require(failure->code != GS_OUT_OF_MEMORY, "the request takes too much: ", failure->message);
    Fail(failure->code, failure->message);
  }
  runs_.Increment();
  return std::move(run.outputs);
}

// A client that has its reply finds it in the metrics, and its place in the queue free.
void OnnxModel::Answer(Waiting& request, const std::function<std::vector<gs_tensor>()>& outputs) {
  Response response;
  try {
    response = InferenceResponse(name(), *signature_, request.inference, outputs());
    successes_.Increment();
    const size_t rows = settings().max_batch > 0 ? RowsOf(request.inference.inputs) : 1;
    rows_.Increment(static_cast<double>(rows));
    latency_.Observe(SecondsAfter(request.arrival));
  } catch (...) {
    response = PlainError(RefusalOfCurrentException());
    failures_.Increment();
  }
  running_.Decrement();
  request.ticket.reset();
  request.reply->Send(std::move(response));
}

}  // namespace gs::serve
