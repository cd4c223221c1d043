// An imported and checked model, with all that its programs share.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cache/compile_cache.hpp"
#include "compile/attachments.hpp"
#include "compile/host_resource_center.hpp"
#include "gearshift/model.h"
#include "onnx/importer.hpp"
#include "target/target.hpp"

namespace gs::lowering {

class Model {
 public:
  Model(Host host, const gs_model_source& source, gs_options options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Target& target() const { return target_; }
  HostResourceCenter& resources() { return resources_; }
  Attachments& attachments() { return attachments_; }
  size_t thread_limit() const { return thread_limit_; }
  const CallerMemory& caller_memory() const { return caller_memory_; }

  // The option "fixed_programs" of lowering.h.
  bool has_fixed_programs() const { return has_fixed_programs_; }

  // Throws if a file changed while the load read it. Thread-safe.
  void RequireUnchangedFiles() const;

  // Programs take turns from finding their entry to placing their weights, so that none packs
  // what another is reading from the cache.
  std::mutex& placing_mutex() { return placing_mutex_; }

  // Of the nodes that stay on the CPU, which its programs mostly share. Thread-safe.
  bool IsFirstToWarn() { return !has_warned_.exchange(true); }

  // Null if caching is off.
  CompileCache* cache() { return cache_.get(); }
  bool opened_from_cache() const { return opened_from_cache_; }

  // Optimised for any input that the model allows. If the cache had the signature, that is put off
  // until the first call. Thread-safe.
  const Graph& graph();
  // The same, with these of the signature's defaults as further inputs.
  Graph GraphFeeding(std::span<const size_t> fed) const;

  const gs_signature& signature() const { return signature_; }
  const std::map<std::string, size_t>& imported_operators() const { return imported_operators_; }
  size_t state_count() const { return state_count_; }

 private:
  void Import(const gs_model_source& source, gs_options options);
  void OptimizeImported(Refusals refusals);
  std::vector<Value> InferOutputs(Refusals refusals);
  void BuildSignature();

  std::optional<Skeleton> skeleton_;  // First, since constants borrow it.
  Target target_;
  HostResourceCenter resources_;
  Attachments attachments_;
  size_t thread_limit_;
  CallerMemory caller_memory_;
  bool kv_cache_in_place_;
  bool has_fixed_programs_;
  ImportedModel imported_;
  Graph with_defaults_;  // As it was imported, if it has any.
  std::unique_ptr<CompileCache> cache_;
  bool opened_from_cache_ = false;
  std::mutex placing_mutex_;
  std::mutex graph_mutex_;
  bool optimized_ = false;
  std::atomic<bool> has_warned_ = false;
  std::map<std::string, size_t> imported_operators_;
  size_t state_count_ = 0;
  std::vector<gs_port> ports_;
  std::vector<const gs_port*> port_list_;  // Inputs, outputs, defaults.
  std::vector<gs_kv_cache> kv_caches_;
  OptionView description_{OptionList()};
  OptionView metadata_{OptionList()};
  gs_signature signature_{};
};

}  // namespace gs::lowering
