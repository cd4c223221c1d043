// checkpoint.pull and checkpoint.inspect
#include <fmt/core.h>

#include <map>

#include "gearshift/cpp/options.hpp"
#include "gearshift/io/printable.hpp"
#include "gearshift/io/step_output.hpp"
#include "gearshift/steps/amounts.hpp"
#include "hub/pull.hpp"
#include "source/features.hpp"
#include "source/locate.hpp"
#include "source/open.hpp"

namespace gs::checkpoint {
namespace {

const char* KindName(gs_checkpoint_kind kind) {
  if (kind == GS_CHECKPOINT_DECODER) return "decoder";
  return kind == GS_CHECKPOINT_EMBEDDER ? "embedder" : "reranker";
}

std::string CountText(uint64_t count) {
  const auto number = static_cast<double>(count);
  if (number < 1e6) return StrCat(count);
  return number < 1e9 ? fmt::format("{:.1f} million", number / 1e6)
                      : fmt::format("{:.2f} billion", number / 1e9);
}

std::string InspectionText(const std::string& path, const gs_checkpoint_info& info,
                           const std::map<std::string, uint64_t>& formats) {
  std::string shares;
  for (const auto& [name, bytes] : formats) {
    shares += StrCat(shares.empty() ? "" : ", ", name, ' ', BytesText(bytes));
  }
  std::string text;
  const auto line = [&](const char* label, const auto&... parts) {
    text += fmt::format("{:<14}{}\n", label, StrCat(parts...));
  };
  line("Path", Printable(path));
  line("Architecture", Printable(info.architecture), ", ", KindName(info.kind), " of ", info.layers,
       " layers");
  if (info.experts > 0)
    line("Experts", info.experts_per_token, " of ", info.experts, " for a token");
  line("Parameters", CountText(info.parameters));
  line("Weights", BytesText(info.bytes), " (", shares, ')');
  line("Context", info.context, " tokens");
  if (info.page_tokens > 0)
    line("KV cache", BytesText(info.page_bytes / info.page_tokens), " a token");
  line("Vocabulary", info.vocabulary);
  return text;
}

}  // namespace

void PullStep(const StepCall& call) {
  const std::string given = call.Text("id");
  const std::optional<HubId> id = ParseHubId(given);
  if (!id) Fail(GS_INVALID_ARGUMENT, "'", given, "' is not a hub id like OWNER/NAME");
  const std::string path =
      WithContext([&] { return Pull(call.host(), *id, !call.Flag("without_weights")); }, given);
  call.SetText("path", path);
  call.SetSummary(Printable(path) + '\n');
}

void InspectStep(const StepCall& call) {
  const std::string model = call.Text("model");
  const OptionList given = OptionsFor(call, "model_source.checkpoint");
  const SourceOptions options = ReadSourceOptions(call.host(), OptionView(given).get());
  std::string path;
  const auto open = [&] {
    path = Locate(call.host(), model, !options.has_random_weights);
    return OpenAsGraph(call.host(), path, OpenPlainFile, options);
  };
  const BuiltGraph graph = WithContext(open, model);
  const gs_checkpoint_info& info = graph.info;
  std::map<std::string, uint64_t> formats;
  for (const Weight& weight : graph.weights) formats[weight->format().name] += weight->bytes();
  SetResult(call,
            {{"path", path},
             {"architecture", std::string(info.architecture)},
             {"kind", KindName(info.kind)},
             {"parameters", info.parameters},
             {"bytes", info.bytes},
             {"formats", formats},
             {"layers", info.layers},
             {"experts", info.experts},
             {"experts_per_token", info.experts_per_token},
             {"context", info.context},
             {"vocabulary", info.vocabulary},
             {"kv_bytes_per_token", info.page_bytes / std::max<uint64_t>(info.page_tokens, 1)},
             {"stop_ids", std::vector(info.stop_ids, info.stop_ids + info.stop_id_count)}});
  call.SetSummary(InspectionText(path, info, formats));
}

}  // namespace gs::checkpoint
