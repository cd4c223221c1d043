// A model behind the server.
#pragma once

#include <atomic>
#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "gearshift/model.h"
#include "metrics/model_metrics.hpp"
#include "models/settings.hpp"

namespace gs {
class Ranks;
struct RankSetup;
}  // namespace gs

namespace gs::serve {

class Tuner;

// A request's place in a model's queue, which its last copy gives up.
using Ticket = std::shared_ptr<void>;

// Each has a thread of its own, on which Locate, Load, Work and Unload are called in this order.
// Models load one after the other. If one of these throws, or Work returns before Stop, the server
// refuses what is open and ends.
class ServedModel {
 public:
  ServedModel(Host host, ModelSettings settings, prometheus::Registry& registry);
  virtual ~ServedModel();

  // The local path, after any download.
  virtual std::string Locate() { return settings_.path; }

  // Opens setup.source with OptionsOf(setup).
  virtual void Load(const RankSetup& setup) = 0;

  // The model is ready from this call on. It returns after Stop. Between its runs, and while it has
  // none, it calls the tuner.
  virtual void Work(Ranks& ranks) = 0;

  // Frees all that refers to the source, also if Load or Work has thrown. No handler is using the
  // model then, nor will one.
  virtual void Unload() = 0;

  // From another thread, even before Load, once the open requests are answered or the time for that
  // is up. The server itself refuses those that remain, unless Work has done so before it returns.
  virtual void Stop() = 0;

  // These three are called only while the model is ready, and mostly on the network's thread, so
  // they must not wait for a step. The first sets metrics just before they are read.
  virtual void UpdateMetrics() {}
  virtual nlohmann::ordered_json Gears() const = 0;  // See GearFigures.
  nlohmann::ordered_json LiveFigures() const;        // What the live page shows beyond the metrics.

  // All routing so far, as a load store. Throws 404 if there has been none.
  std::string LoadStoreBytes() const;

  Tuner& tuner() { return *tuner_; }

  // chat, completion, embedding, rerank or onnx. A checkpoint's is known once it is ready.
  virtual std::string kind() const = 0;

  // Throws 503 unless the model is ready and takes requests, and 429 if its queue is full.
  Ticket Admit();

  // Throws 503 unless the model is ready, which is when what Load has set may be read.
  void RequireReady() const;

  bool is_ready() const { return stage_ == Stage::kReady; }
  size_t admitted() const { return *admitted_; }
  const std::string& name() const { return settings_.name; }
  const ModelSettings& settings() const { return settings_; }

 protected:
  Host host() const { return host_; }
  const ModelMetrics& metrics() const { return metrics_; }

  // The server's and the setup's defaults, then those given, then the user's options.
  OptionList OptionsOf(const RankSetup& setup, const OptionList& defaults = {}) const;

 private:
  friend class ModelThreads;
  enum class Stage { kLoading, kReady, kStopped };

  Host host_;
  ModelSettings settings_;
  ModelMetrics metrics_;
  std::unique_ptr<Tuner> tuner_;
  std::atomic<Stage> stage_ = Stage::kLoading;
  std::shared_ptr<std::atomic<size_t>> admitted_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace gs::serve
