#include "plans/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gearshift/io/files.hpp"
#include "store/model_info.hpp"

namespace gs::hotspot {
namespace {

std::vector<std::string> TextsOrUnset(const StepCall& call, const char* option) {
  return call.Has(option) ? call.Texts(option) : std::vector<std::string>{""};
}

LayerNumbering NumberAround(const std::vector<uint32_t>& dense, size_t moe_layers) {
  const size_t total = moe_layers + dense.size();
  if (!dense.empty()) {
    Require(dense.back() < total, "--dense-layers names layer ", dense.back(), ", but ", moe_layers,
            " MoE layers and ", dense.size(), " dense ones end with layer ", total - 1);
  }
  const ModelInfo info{.dense_layers = dense, .total_layers = total, .moe_layers = moe_layers};
  return {info.MoeRows(), total};
}

// They would otherwise count twice: as idle MoE layers, and as dense ones.
void RefuseDenseRowsInLoad(const std::vector<uint32_t>& dense, const Workload& workload) {
  const LoadMatrix load = workload.input->ExpertLoad(workload.dataset);
  const auto is_zero_row = [&](uint32_t layer) {
    return layer < load.layers && std::ranges::max(load.Layer(layer)) == 0;
  };
  Require(
      dense.empty() || !std::ranges::all_of(dense, is_zero_row), workload.name,
      " has rows of zeros where --dense-layers has dense layers. Give --zero-rows dense if they "
      "are those layers, or else --zero-rows idle");
}

void ApplyDenseLayers(const std::vector<uint32_t>& dense, LoadShape& shape) {
  const LayerNumbering given = NumberAround(dense, shape.layers);
  if (shape.numbering.numbers.empty()) shape.numbering = given;
  const auto [ours, theirs] = std::ranges::mismatch(given.numbers, shape.numbering.numbers);
  if (ours != given.numbers.end()) {
    Fail(GS_INVALID_ARGUMENT, "--dense-layers ", FormatLayerList(dense), " puts an MoE layer at ",
         *ours, ", but the load has it at ", *theirs);
  }
}

using WindowReader = LoadMatrix (Input::*)(const Dataset&, WindowRange) const;

Loads Gather(const std::vector<Workload>& workloads, const LoadShape& shape, size_t stretches,
             WindowReader read) {
  const size_t cells = shape.layers * shape.experts;
  Require(workloads.size() * cells <= kMostLoadValues, workloads.size(), " workloads of ", cells,
          " counts are more than the limit of ", kMostLoadValues, " counts");
  const size_t room = std::max<size_t>(kMostWindowValues / cells / workloads.size(), 1);
  Loads loads{shape.layers, shape.experts};
  for (const Workload& workload : workloads) {
    const size_t first = loads.count();
    const size_t count = std::min({stretches, room, workload.window_count()});
    const auto border = [&](size_t stretch) {
      return workload.windows.begin + workload.window_count() * stretch / count;
    };
    for (size_t stretch = 0; stretch < count; ++stretch) {
      LoadMatrix load =
          (workload.input->*read)(workload.dataset, {border(stretch), border(stretch + 1)});
      load.values.resize(cells);
      loads.values.insert(loads.values.end(), load.values.begin(), load.values.end());
    }
    loads.WeighByTotals(first);
  }
  return loads;
}

}  // namespace

Workloads::Workloads(const StepCall& call, const StatedFacts& stated) {
  const std::vector<std::string> paths = call.Texts("input");
  const std::vector<std::string> labels = TextsOrUnset(call, "label");
  const std::vector<std::string> stages = TextsOrUnset(call, "stage");
  const Choice common{labels.size() == 1 ? labels[0] : "", stages.size() == 1 ? stages[0] : ""};
  for (const std::string& path : paths) {
    const Input& input = inputs_.emplace_back(call.host(), path, common, stated);
    for (const std::string& label : labels) {
      for (const std::string& stage : stages) {
        // The name has the parts that tell the workloads apart.
        std::vector<std::string> parts;
        if (labels.size() > 1) parts.push_back(label);
        if (stages.size() > 1) parts.push_back(stage);
        if (paths.size() > 1 || parts.empty()) parts.insert(parts.begin(), BaseName(path));
        Add(input, {label, stage}, fmt::format("{}", fmt::join(parts, "/")));
      }
    }
  }
  if (call.Text("mtp_layer") == "last") shape_.flags |= GS_LOAD_HAS_DRAFT;
  if (!call.Has("dense_layers")) return;
  const std::vector<std::string> lists = call.Texts("dense_layers");
  const std::vector<uint32_t> dense =
      WithContext([&] { return ParseLayerLists(lists); }, "--dense-layers");
  if (shape_.numbering.numbers.empty() && !call.Has("zero_rows")) {
    RefuseDenseRowsInLoad(dense, workloads_[0]);
  }
  ApplyDenseLayers(dense, shape_);
}

void Workloads::Add(const Input& input, const Choice& choice, std::string name) {
  Dataset dataset = input.Select(choice);
  const LoadMatrix first = input.ExpertLoad(dataset, {0, 1});
  if (workloads_.empty()) {
    shape_ = {.layers = first.layers, .columns = first.columns, .experts = first.columns};
  } else {
    Require(first.layers == shape_.layers && first.columns == shape_.experts,
            "the workloads differ in shape: ", workloads_[0].name, " has ", shape_.layers,
            " MoE layers of ", shape_.experts, " experts, and ", name, " has ", first.layers,
            " of ", first.columns);
  }

  const LayerNumbering& numbering = dataset.info.numbering;
  if (shape_.numbering.numbers.empty()) shape_.numbering = numbering;
  Require(numbering.numbers.empty() || numbering.numbers == shape_.numbering.numbers, name,
          " has other dense layers than the workloads before it");
  const LoadShape source = dataset.load.value_or(LoadShape{});
  shape_.flags |= source.flags;
  if (shape_.ranks == 0) {
    shape_.ranks = dataset.info.ranks;
    shape_.shared_ranks = dataset.placement ? dataset.placement->shared_ranks : source.shared_ranks;
  }
  const WindowRange windows{0, dataset.windows};
  workloads_.push_back({&input, std::move(dataset), std::move(name), windows});
}

Loads GatherLoads(const std::vector<Workload>& workloads, const LoadShape& shape,
                  size_t stretches) {
  return Gather(workloads, shape, stretches, &Input::ExpertLoad);
}

Loads GatherSlotLoads(const Workload& workload, const LoadShape& shape) {
  return Gather({workload}, shape, kEveryWindow, &Input::SourceLoad);
}

}  // namespace gs::hotspot
