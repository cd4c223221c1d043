#include "source/open.hpp"

#include <algorithm>

#include "gearshift/cpp/options.hpp"

namespace gs::checkpoint {
namespace {

BuiltGraph BuildNarrowed(Host host, const Checkpoint& checkpoint, GraphOptions options,
                         Narrowing narrowing) {
  FourBitPlan plan;
  if (narrowing == Narrowing::kQ8) options.narrow = InEightBits;
  if (narrowing == Narrowing::kQ4) {
    // Only the architecture knows the matrices' uses, so it builds once just to show them.
    options.narrow = [&](const Weight& weight, const MatrixUse& use) {
      plan.Note(weight, use);
      return weight;
    };
    BuildGraph(host, checkpoint, options);
    checkpoint.ForgetUses();
    plan.Decide();
    options.narrow = std::bind_front(&FourBitPlan::Narrowed, &plan);
  }
  return BuildGraph(host, checkpoint, options);
}

}  // namespace

SourceOptions ReadSourceOptions(Host host, gs_options given) {
  using PageType = ops::PagedAttention::PageType;
  std::vector<gs_option> ours;
  for (const gs_option& option : std::span(given.items, given.count)) {
    if (std::string_view(option.name).starts_with("checkpoint.")) ours.push_back(option);
  }
  const OptionList list =
      CheckedOptions(host, "model_source.checkpoint@1", {ours.data(), ours.size()});
  const OptionView view(list);
  const gs_options checked = view.get();

  GraphOptions graph;
  const std::string_view weights = FindOption(checked, "checkpoint.weights");
  const Narrowing narrowing = weights == "q8" ? Narrowing::kQ8 : Narrowing::kQ4;
  const std::string_view kv_type = FindOption(checked, "checkpoint.kv_type");
  if (kv_type != "f32") graph.kv_type = kv_type == "f16" ? PageType::kFloat16 : PageType::kInt8;
  graph.context = OptionalNumber<int64_t>(checked, "checkpoint.context").value_or(0);
  graph.pages = NumberOption<int64_t>(checked, "checkpoint.pages");
  graph.page_tokens = NumberOption<int64_t>(checked, "checkpoint.page_tokens");
  graph.vocabulary = OptionalNumber<int64_t>(checked, "checkpoint.vocabulary").value_or(0);
  graph.candidates = NumberOption<int64_t>(checked, "checkpoint.candidates");
  return {graph, weights == "stored" ? Narrowing::kStored : narrowing,
          SwitchOption(checked, "checkpoint.random_weights")};
}

BuiltGraph OpenAsGraph(Host host, const std::string& path, const FileOpener& open,
                       const SourceOptions& options) {
  const Checkpoint checkpoint(path, open, options.has_random_weights);
  BuiltGraph graph = BuildNarrowed(host, checkpoint, options.graph, options.weights);
  gs_checkpoint_info& info = graph.info;
  info.struct_size = sizeof info;
  info.parameters = checkpoint.CountParameters();
  info.bytes = 0;
  for (const Weight& weight : graph.weights) info.bytes += weight->bytes();
  const std::vector<int32_t> stop_ids = checkpoint.StopIds();
  std::ranges::copy(stop_ids, info.stop_ids);
  info.stop_id_count = static_cast<uint32_t>(stop_ids.size());
  return graph;
}

}  // namespace gs::checkpoint
