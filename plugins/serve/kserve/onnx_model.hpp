// An ONNX model behind KServe: a queue, and the thread that runs what waits in it.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "gearshift/cpp/hybrid.hpp"
#include "kserve/inference.hpp"
#include "kserve/rows.hpp"
#include "models/served_model.hpp"

namespace gs::serve {

class OnnxModel final : public ServedModel {
 public:
  using ServedModel::ServedModel;

  void Load(const RankSetup& setup) override;
  void Work(Ranks& ranks) override;
  void Unload() override;
  void Stop() override;
  void UpdateMetrics() override;
  nlohmann::ordered_json Gears() const override;
  std::string kind() const override { return "onnx"; }

  // Throws unless the model is ready.
  const gs_signature& signature() const;

  // Reads the request, and queues it or throws.
  void Submit(const Request& request, const ReplyPtr& reply);

 private:
  struct Waiting {
    bool is_abandoned() const { return reply->has_client_left(); }

    Inference inference;
    ReplyPtr reply;
    Ticket ticket;
    Clock::time_point arrival;
  };
  using Batch = std::list<Waiting>;

  void DropAbandoned();
  Batch AwaitBatch();
  bool TryTogether(Batch& batch);
  void RunAlone(Waiting& request);
  Tensors Run(const Tensors& inputs, const std::function<bool()>& is_abandoned);
  void Answer(Waiting& request, const std::function<std::vector<gs_tensor>()>& outputs);

  std::unique_ptr<GraphManager> manager_;
  const gs_signature* signature_ = nullptr;

  std::mutex mutex_;
  std::condition_variable has_work_;
  Batch queue_;
  std::atomic<bool> is_stopping_ = false;

  // Those that begin with "inference_" mean what Triton's do.
  prometheus::Counter& successes_ =
      metrics().Counter("inference_request_success", "Requests that were answered with outputs");
  prometheus::Counter& failures_ =
      metrics().Counter("inference_request_failure", "Requests that were refused, or failed");
  prometheus::Counter& rows_ =
      metrics().Counter("inference_count", "Rows of a model with max_batch, or else requests");
  prometheus::Counter& runs_ = metrics().Counter("inference_exec_count", "Runs of the model");
  prometheus::Counter& queue_time_ =
      metrics().Counter("inference_queue_duration_us", "The time that requests have waited");
  prometheus::Gauge& pending_ =
      metrics().Gauge("inference_pending_request_count", "Requests that wait");
  prometheus::Gauge& waiting_ = metrics().Gauge("num_requests_waiting", "Requests that wait");
  prometheus::Gauge& running_ = metrics().Gauge("num_requests_running", "Requests that run");
  prometheus::Histogram& latency_ = metrics().Histogram(
      "e2e_request_latency_seconds", "From a request's arrival to its end", RoundBounds(1e-4, 100));
};

}  // namespace gs::serve
