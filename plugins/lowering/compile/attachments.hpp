// Tells kernels of their nodes once for a model, and keeps the constants that they were shown.
#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "gearshift/deferred.h"
#include "target/target.hpp"

namespace gs::lowering {

class DeferredConstant : public gs_deferred {
 public:
  DeferredConstant(ConstantPtr constant, uint64_t digest_bits);

  // Makes the tensor stand for it.
  void ShowIn(gs_tensor& tensor);

 private:
  static gs_status* Read(const gs_deferred* self, size_t offset, size_t bytes, void* out);

  ConstantPtr constant_;
};

// Thread-safe.
class Attachments {
 public:
  // Until a graph is scheduled, nobody knows where a node that the accelerator claims will run.
  enum class Stage { kImported, kScheduled };

  // Calls attach for each node of the graph whose kernel has it, and has not been told yet.
  void Extend(const Graph& graph, const Target& target, Stage stage = Stage::kScheduled);

  bool empty() const;

 private:
  void Attach(const Graph& graph, const Node& node, const Target& target, Stage stage);

  mutable std::mutex mutex_;
  std::set<std::pair<size_t, const gs_kernel*>> attached_;  // By the node's index.
  std::vector<ConstantPtr> shown_;
  std::deque<DeferredConstant> deferred_;
};

}  // namespace gs::lowering
