#include "plans/placement_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "plans/scoring.hpp"

namespace gs::hotspot {
namespace {

std::string IdList(std::span<const int32_t> ids) {
  return fmt::format("[{}]", fmt::join(ids, ", "));
}

size_t ModelLayer(const Placement& placement, size_t layer) {
  return placement.numbering.numbers.empty() ? layer : placement.numbering.numbers[layer];
}

std::string MindieText(const Placement& placement, size_t /*experts*/) {
  std::vector<std::string> layers;
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    std::vector<std::string> devices(placement.shared_ranks, "[0]");
    for (size_t rank = 0; rank < placement.ranks; ++rank) {
      devices.push_back(
          IdList(placement.Layer(layer).subspan(rank * placement.slots, placement.slots)));
    }
    for (size_t id = 0; id < devices.size(); ++id) {
      devices[id] = StrCat(R"(    {"device_id": )", id, R"(, "device_expert": )", devices[id], '}');
    }
    layers.push_back(fmt::format(R"(  {{"layer_id": {}, "device_count": {}, "device_list": [)"
                                 "\n{}]}}",
                                 layer, devices.size(), fmt::join(devices, ",\n")));
  }
  return fmt::format(R"({{"moe_layer_count": {}, "layer_list": [)"
                     "\n{}]}}\n",
                     layers.size(), fmt::join(layers, ",\n"));
}

std::string SglangText(const Placement& placement, size_t experts) {
  const size_t model_layers =
      std::max(placement.numbering.total, ModelLayer(placement, placement.layers - 1) + 1);
  const size_t slots = placement.ranks * placement.slots;
  Require(model_layers <= GS_MAX_LOAD_CELLS / slots, model_layers, " layers of ", slots,
          " slots are more than the limit of ", GS_MAX_LOAD_CELLS, " slots in all");
  const Placement dense = ContiguousPlacement(1, experts, placement.ranks, placement.slots);
  std::vector<std::string> rows(model_layers, IdList(dense.experts));
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    rows[ModelLayer(placement, layer)] = IdList(placement.Layer(layer));
  }
  return fmt::format("{{\"physical_to_logical_map\": [\n  {}]}}\n", fmt::join(rows, ",\n  "));
}

std::string TrtllmText(const Placement& placement, size_t /*experts*/) {
  std::string text = StrCat("num_slots: ", placement.ranks * placement.slots,
                            "\nlayer_updates_per_iter: 0\ninitial_global_assignments:\n");
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    text += StrCat("  ", ModelLayer(placement, layer), ": ", IdList(placement.Layer(layer)), '\n');
  }
  return text;
}

std::string MindieUsage(const Placement& placement, size_t /*experts*/) {
  return StrCat("MindIE on ", placement.shared_ranks + placement.ranks, " devices");
}

std::string VllmAscendUsage(const Placement& placement, size_t experts) {
  return StrCat("vLLM-Ascend's expert_map_path on ", placement.ranks,
                " devices, with num_redundant_experts ",
                placement.ranks * placement.slots - experts);
}

std::string SglangUsage(const Placement& placement, size_t experts) {
  return StrCat("SGLang's --init-expert-location, with --ep-num-redundant-experts ",
                placement.ranks * placement.slots - experts);
}

std::string TrtllmUsage(const Placement& /*placement*/, size_t /*experts*/) {
  return "TensorRT-LLM's load balancer";
}

constexpr OutputFormat kOutputFormats[] = {{.name = "mindie",
                                            .text = MindieText,
                                            .usage = MindieUsage,
                                            .dispatch = GS_DISPATCH_MODULO,
                                            .takes_duplicates = true,
                                            .has_shared_ranks = true,
                                            .has_draft_row = true,
                                            .needs_draft_row = true},
                                           {.name = "vllm-ascend",
                                            .text = MindieText,
                                            .usage = VllmAscendUsage,
                                            .dispatch = GS_DISPATCH_MODULO,
                                            .has_draft_row = true,
                                            .needs_json_name = true},
                                           {.name = "sglang",
                                            .text = SglangText,
                                            .usage = SglangUsage,
                                            .dispatch = GS_DISPATCH_NEAREST,
                                            .takes_duplicates = true,
                                            .needs_json_name = true,
                                            .numbers_model_layers = true},
                                           {.name = "trtllm",
                                            .text = TrtllmText,
                                            .usage = TrtllmUsage,
                                            .dispatch = GS_DISPATCH_EVEN,
                                            .has_draft_row = true,
                                            .needs_draft_row = true,
                                            .numbers_model_layers = true}};

}  // namespace

const OutputFormat& OutputFormat::Named(std::string_view name) {
  const auto* format = std::ranges::find(kOutputFormats, name, &OutputFormat::name);
  Require(format != std::end(kOutputFormats), "there is no format '", name, "'");
  return *format;
}

std::vector<std::string> OutputFormat::Caveats(const Placement& placement,
                                               const std::string& path) const {
  std::vector<std::string> caveats;
  if (numbers_model_layers && placement.numbering.numbers.empty()) {
    caveats.push_back(StrCat("the ", name, " format counts dense layers, and the load does not ",
                             "tell which they are; assuming none. Give --dense-layers, such as ",
                             "0,1,2 for DeepSeek-V3, or none"));
  }
  if (!has_shared_ranks && placement.shared_ranks > 0) {
    caveats.push_back(StrCat("the ", name, " format has no shared-expert ranks; leaving out ",
                             placement.shared_ranks));
  }
  if (needs_json_name && !path.ends_with(".json")) {
    caveats.push_back(StrCat("the server loads a file of the ", name,
                             " format only if its name ends in .json; rename ", path));
  }
  return caveats;
}

}  // namespace gs::hotspot
