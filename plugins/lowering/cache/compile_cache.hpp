// One model's entries in the compile cache: its signature, and one for each set of gears.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cache/cache_folder.hpp"
#include "compile/compiled_graph.hpp"
#include "onnx/importer.hpp"

namespace gs::lowering {

// No gears stand for the dynamic graph.
struct GearSet {
  std::span<const gs_shape> shapes;  // For each input of each gear.
  size_t count = 0;
};

// Equal sets, and no others, have equal texts.
void AppendTo(std::string& text, GearSet gears);

struct CachedProgram {
  CompiledGraphs entries;  // Empty on a miss.
  StoredWeights weights;
};

// Thread-safe. Whatever goes wrong with an entry costs a warning, and nothing else.
class CompileCache {
 public:
  // Null unless the options ask for a cache and the model can have one. Reads the whole model.
  static std::unique_ptr<CompileCache> Open(const Target& target, gs_options options,
                                            const gs_model_source& source,
                                            const ImportedModel& model, size_t thread_limit);

  // Their types and shapes, as optimisation inferred them. Empty on a miss.
  std::vector<Value> FindOutputs(std::span<const DeclaredPort> declared);
  void StoreOutputs(std::span<const Value> outputs);

  CacheName NameFor(GearSet gears) const;
  CachedProgram FindProgram(GearSet gears, const gs_signature& signature,
                            HostResourceCenter& resources);

  // An executor of the program must be loaded, so that its weights have been packed.
  void StoreProgram(const CacheName& name, const CompiledGraphs& entries);

  // See gs_lowering.read_note. Only StoreNote throws, so that its caller can stop trying.
  std::string FindNote();
  void StoreNote(std::string_view note);

 private:
  // The values of ge.externalWeight.
  enum class WeightFiles { kNone, kOneEach, kCombined };

  CompileCache(const Target& target, gs_options options, size_t thread_limit);
  void Identify(gs_options options, const ImportedModel& model, size_t thread_limit);
  void CollectSources(const Graph& graph);
  std::vector<ConstantPtr> LiveSources() const;

  CacheName NameOfSignature() const;
  CacheName NameOfNote() const;
  std::vector<CacheName> NamesOfWeightFiles(std::span<const std::string> keys) const;
  CachedProgram ReadProgram(const CacheName& name, HostResourceCenter& resources);
  void WriteProgram(const CacheName& name, const CompiledGraphs& entries);
  void WarnIfFailing(const char* consequence, const std::function<void()>& work) const;

  const Target& target_;
  std::string user_key_;
  WeightFiles weight_files_;
  CacheFolder folder_;
  Digest environment_;
  Digest model_;
  // The imported graph's constants. No plan names one that optimisation has ended.
  std::vector<std::weak_ptr<const Constant>> sources_;
};

}  // namespace gs::lowering
