#include "model.hpp"

#include <algorithm>

#include "passes/kv_cache.hpp"
#include "passes/optimize.hpp"
#include "support/options.hpp"

namespace gs::lowering {
namespace {

std::vector<std::string_view> NamesOfPorts(const std::vector<DeclaredPort>& ports) {
  std::vector<std::string_view> names;
  names.reserve(ports.size());
  for (const DeclaredPort& port : ports) names.emplace_back(port.name);
  return names;
}

Digest FingerprintOf(const ImportedModel& model, size_t thread_limit) {
  std::string text;
  std::span own_files(model.files);
  if (model.provenance) {
    AppendTo(text, model.provenance->Fingerprint());
    own_files = own_files.first(own_files.size() - model.provenance->files.size());
  }
  for (const auto& file : own_files) AppendTo(text, file->DigestOfAll(thread_limit));
  return DigestOf(text);
}

}  // namespace

Model::Model(Host host, const gs_model_source& source, gs_options options)
    : target_(host, options, source),
      resources_(target_.devices(), source.weights),
      thread_limit_(NumberOption<size_t>(options, "threads")),
      caller_memory_(source, options),
      kv_cache_in_place_(SwitchOption(options, "kv_cache_in_place")),
      has_fixed_programs_(SwitchOption(options, "fixed_programs")) {
  WithContext([&] { Import(source, options); }, NameOf(source));
  BuildSignature();
}

void Model::Import(const gs_model_source& source, gs_options options) {
  Refusals refusals;
  skeleton_ = ReadSkeleton(target_.devices().host(), source, options);
  imported_ = ImportModel(source, skeleton_ ? &*skeleton_ : nullptr, caller_memory_,
                          FileAccessOption(options), refusals);
  for (const std::string& name : imported_.unused_files) {
    target_.devices().host().Log(GS_LOG_WARNING, "the model does not use the supplied file '", name,
                                 "'");
  }
  target_.SetDevicePorts(ReadDevicePorts(options, target_.devices(), NamesOfPorts(imported_.inputs),
                                         NamesOfPorts(imported_.outputs)));
  if (!imported_.defaults.empty()) with_defaults_ = imported_.graph;
  imported_operators_ = imported_.graph.CountOperators();
  state_count_ =
      static_cast<size_t>(std::ranges::count_if(imported_.graph.values, &Value::is_state));
  if (refusals.empty()) {
    cache_ = CompileCache::Open(target_, options, source, imported_, thread_limit_);
  }
  if (source.fingerprint.write != nullptr) {
    Write(source.fingerprint, StrCat(FingerprintOf(imported_, thread_limit_)));
  }
  // From here on, only the constants keep the source's data, and so its files.
  imported_.provenance.reset();
  if (skeleton_) skeleton_ = Skeleton{.onnx = std::move(skeleton_->onnx)};
  // Nobody knows which weights a later gear will need, or in what form.
  if (!has_fixed_programs_ && FileAccessOption(options) == FileAccess::kCopy) {
    imported_.graph.KeepConstants();
    RequireUnchangedFiles();
    imported_.files.clear();
  }
  std::vector<Value> outputs =
      cache_ ? cache_->FindOutputs(imported_.outputs) : std::vector<Value>();
  opened_from_cache_ = !outputs.empty();
  // Only the optimised graph tells which inputs and outputs are a decoder's cache.
  if (opened_from_cache_ && kv_cache_in_place_) OptimizeImported({});
  if (!opened_from_cache_) outputs = InferOutputs(std::move(refusals));
  for (size_t i = 0; i < imported_.outputs.size(); ++i) {
    CompleteOutput(imported_.outputs[i], outputs[i]);
  }
}

std::vector<Value> Model::InferOutputs(Refusals refusals) {
  OptimizeImported(std::move(refusals));
  const Graph& graph = imported_.graph;
  attachments_.Extend(graph, target_, Attachments::Stage::kImported);
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueId id : graph.outputs) outputs.push_back(graph.values[id]);
  // Kernels that attach must be told of their nodes while the model opens.
  if (cache_ && attachments_.empty()) {
    RequireUnchangedFiles();
    cache_->StoreOutputs(outputs);
  }
  return outputs;
}

void Model::RequireUnchangedFiles() const {
  for (const auto& file : imported_.files) file->RequireUnchanged();
}

void Model::OptimizeImported(Refusals refusals) {
  Graph graph = imported_.graph;  // After a failure, a later build can try again.
  Optimize(graph, target_, std::move(refusals));
  if (kv_cache_in_place_) kv_caches_ = StoreCachesLengthFirst(graph, target_);
  resources_.ShareConstants(graph);
  imported_.graph = std::move(graph);
  optimized_ = true;
}

const Graph& Model::graph() {
  const std::lock_guard lock(graph_mutex_);
  if (!optimized_) OptimizeImported({});
  return imported_.graph;
}

Graph Model::GraphFeeding(std::span<const size_t> fed) const {
  Graph graph = with_defaults_;
  for (const size_t i : fed) {
    const auto& [port, weight] = imported_.defaults[i];
    graph.values[weight] = port.form;
    graph.values[weight].name = port.name;
    graph.inputs.push_back(weight);
  }
  Optimize(graph, target_);
  if (kv_cache_in_place_) StoreCachesLengthFirst(graph, target_);
  return graph;
}

void Model::BuildSignature() {
  for (const DeclaredPort& port : imported_.inputs) ports_.push_back(PortOf(port));
  for (const DeclaredPort& port : imported_.outputs) ports_.push_back(PortOf(port));
  for (const DefaultInput& input : imported_.defaults) ports_.push_back(PortOf(input.port));
  for (const gs_port& port : ports_) port_list_.push_back(&port);
  description_ = OptionView(imported_.description);
  metadata_ = OptionView(imported_.metadata);
  signature_ = {.struct_size = sizeof(gs_signature),
                .name = imported_.name.c_str(),
                .inputs = port_list_.data(),
                .input_count = imported_.inputs.size(),
                .outputs = port_list_.data() + imported_.inputs.size(),
                .output_count = imported_.outputs.size(),
                .kv_caches = kv_caches_.data(),
                .kv_cache_count = kv_caches_.size(),
                .defaults = port_list_.data() + port_list_.size() - imported_.defaults.size(),
                .default_count = imported_.defaults.size(),
                .description = description_.get(),
                .metadata = metadata_.get()};
}

}  // namespace gs::lowering
