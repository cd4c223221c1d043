#include "engine/model.hpp"

#include <algorithm>
#include <set>

#include "engine/cache_size.hpp"
#include "engine/request.hpp"
#include "gearshift/io/step_output.hpp"
#include "gearshift/steps/gear_figures.hpp"

namespace gs::text {
namespace {

Feature<gs_checkpoint_reader> CheckpointReader(Host host) {
  return host.Acquire<gs_checkpoint_reader>("checkpoint.reader", nullptr, GS_CHECKPOINT_READER_ID);
}

size_t PortNumber(std::span<const gs_port* const> ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &gs_port::name);
  RequireSupport(found != ports.end(), "the checkpoint's graph has no '", name, "'");
  return found - ports.begin();
}

const char* KindName(gs_checkpoint_kind kind) {
  if (kind == GS_CHECKPOINT_DECODER) return "decoder";
  return kind == GS_CHECKPOINT_EMBEDDER ? "embedder" : "reranker";
}

std::vector<Token> EndIdsOf(const gs_checkpoint_info& info, const Tokenizer* tokenizer,
                            size_t vocabulary) {
  std::set<Token> ids(info.stop_ids, info.stop_ids + info.stop_id_count);
  if (tokenizer != nullptr) ids.insert(tokenizer->stop_ids().begin(), tokenizer->stop_ids().end());
  return {ids.lower_bound(0), ids.lower_bound(static_cast<Token>(vocabulary))};
}

}  // namespace

std::string ResolveModel(Host host, const std::string& model, bool needs_weights) {
  const auto reader = CheckpointReader(host);
  std::string path;
  Check(reader->resolve(reader.self, model.c_str(),
                        needs_weights ? 0 : GS_CHECKPOINT_WITHOUT_WEIGHTS, SinkInto(path)));
  return path;
}

Model::Model(Host host, const gs_model_source& source, const OptionList& options)
    : host_(host),
      settings_(options),
      backend_(FindOption(view_.get(), "backend")),
      manager_(host) {
  if (backend_.empty()) backend_ = "cpu";
  Require(source.path != nullptr, "the model has no path");
  path_ = ResolveModel(host, source.path, !SwitchOption(view_.get(), "checkpoint.random_weights"));
  const auto reader = CheckpointReader(host);
  Check(reader->describe(reader.self, path_.c_str(), view_.get(), &info_));

  vocabulary_ = info_.vocabulary;
  if (settings_.has_tokenizer) {
    vocabulary_ = std::min<size_t>(vocabulary_, tokenizer_.emplace(host, path_).vocabulary_size());
  }
  end_ids_ = EndIdsOf(info_, tokenizer(), vocabulary_);
  context_ = info_.context;
  CacheSizer sizer(host, backend_, settings_);
  if (info_.kind == GS_CHECKPOINT_DECODER) {
    pages_ = sizer.Pages(info_);
    context_ = std::min(context_, pages_ * info_.page_tokens);
  }
  manager_.AddGraph(kGraph,
                    {.struct_size = sizeof(source),
                     .path = path_.c_str(),
                     .observer = source.observer,
                     .kernels = source.kernels,
                     .kernel_context = source.kernel_context,
                     .fingerprint = source.fingerprint},
                    GraphOptions());
  manager_.BuildGraph(kGraph);
}

OptionList Model::GraphOptions() const {
  OptionList options = settings_.passed_on;
  // Packed steps have a long tail of sizes, whose gears would cost memory and gain little.
  options.emplace(options.begin(), "auto_gear_count", "16");
  if (info_.kind == GS_CHECKPOINT_DECODER) {
    const bool is_refused = FindOption(view_.get(), "auto_gears") == "0";
    options.emplace_back("auto_gears", settings_.has_decode_gears && !is_refused ? "1" : "0");
    options.emplace_back("checkpoint.pages", StrCat(pages_));
    options.emplace_back("checkpoint.vocabulary", StrCat(vocabulary_));
    options.emplace_back("checkpoint.candidates", StrCat(std::min(kCandidates, vocabulary_)));
  }
  return options;
}

// A device needs more tokens than a CPU before arithmetic, and not memory, sets its pace.
size_t Model::step_tokens() const {
  return settings_.step_tokens.value_or(is_on_cpu() ? 512 : 2048);
}

size_t Model::InputNumber(std::string_view name) const {
  const gs_signature& signature = manager_.Signature(kGraph);
  return PortNumber({signature.inputs, signature.input_count}, name);
}

size_t Model::OutputNumber(std::string_view name) const {
  const gs_signature& signature = manager_.Signature(kGraph);
  return PortNumber({signature.outputs, signature.output_count}, name);
}

gs_route Model::Run(std::span<const gs_tensor> inputs, gs_output_allocator outputs,
                    gs_interruption interruption, uint64_t flags) {
  const gs_run_memory memory{.struct_size = sizeof(memory),
                             .is_cancelled = interruption.is_cancelled,
                             .cancel_context = interruption.context,
                             .flags = flags};
  return manager_.RunGraphIn(kGraph, inputs, memory, outputs);
}

std::string Model::Gears() const { return JsonText(GearFigures(manager_, kGraph)); }

std::string Model::Describe() const {
  const Json cpu_nodes =
      is_on_cpu() ? Json::array()
                  : Json::parse(manager_.Describe(kGraph, GS_PATH_DYNAMIC)).at("cpu_nodes");
  return JsonText({{"path", path_},
                   {"architecture", info_.architecture},
                   {"kind", KindName(info_.kind)},
                   {"context", context_},
                   {"vocabulary", vocabulary_},
                   {"has_chat_template", tokenizer_ && tokenizer_->has_chat_template()},
                   {"output_size", info_.output_size},
                   {"score_activation", info_.score_activation},
                   {"step_tokens", step_tokens()},
                   {"weight_bytes", info_.bytes},
                   {"kv_bytes", pages_ * info_.page_bytes},
                   {"backend", backend_},
                   {"cpu_nodes", cpu_nodes},
                   {"cache", CacheOutcomeName(manager_.CacheOutcome(kGraph))}});
}

}  // namespace gs::text
