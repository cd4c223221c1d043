// Datasets as the steps show them.
#include "store/describe.hpp"

#include "store/model_info.hpp"

namespace gs::hotspot {
namespace {

const char* ColumnNoun(const LoadShape& load) {
  if (load.kind == GS_COLUMNS_RANK_TIME) return "rank";
  return load.kind == GS_COLUMNS_SLOTS ? "slot" : "expert";
}

Json LoadJson(const Dataset& dataset) {
  if (!dataset.load) return nullptr;
  const LoadShape& load = *dataset.load;
  return {{"source", dataset.load_source},
          {"by", ColumnNoun(load)},
          {"unit", load.is_timed() ? "ns" : "tokens"},
          {"columns", load.columns},
          {"shared_ranks", load.shared_ranks},
          {"partial", (load.flags & GS_LOAD_PARTIAL) != 0},
          {"draft_layer", (load.flags & GS_LOAD_HAS_DRAFT) != 0}};
}

Json StoredPlacementJson(const Dataset& dataset) {
  if (!dataset.placement) return nullptr;
  return {{"source", dataset.placement_source},
          {"ranks", dataset.placement->ranks},
          {"slots", dataset.placement->slots},
          {"shared_ranks", dataset.placement->shared_ranks}};
}

std::string CountOrDash(size_t count) { return count != 0 ? std::to_string(count) : "-"; }

}  // namespace

Json ModelInfoJson(const ModelInfo& info) {
  return {{"layers", info.total_layers},
          {"dense_layers", info.dense_layers},
          {"moe_layers", info.moe_layers},
          {"ranks", info.ranks},
          {"experts", info.experts}};
}

Json DatasetsJson(const std::vector<Dataset>& datasets) {
  Json list = Json::array();
  for (const Dataset& dataset : datasets) {
    Json entry = {{"label", dataset.label}, {"stage", dataset.stage}};
    entry.update(ModelInfoJson(dataset.info));
    entry["windows"] = dataset.windows;
    entry["load"] = LoadJson(dataset);
    entry["placement"] = StoredPlacementJson(dataset);
    list.push_back(std::move(entry));
  }
  return list;
}

std::string DescribeContents(const Dataset& dataset) {
  std::string text;
  if (dataset.load) {
    text = StrCat((dataset.load->flags & GS_LOAD_PARTIAL) != 0 ? "partial " : "",
                  dataset.load->is_timed() ? "time" : "load", " by ", ColumnNoun(*dataset.load),
                  ", ", dataset.windows, dataset.windows == 1 ? " window" : " windows");
  }
  if (dataset.placement) {
    text += StrCat(text.empty() ? "" : "; ", "placement ", dataset.placement->ranks, " x ",
                   dataset.placement->slots);
  }
  return text.empty() ? "model info only" : text;
}

std::string DatasetsTable(const std::vector<Dataset>& datasets) {
  Table table({"label", "stage", ">layers", ">MoE", "dense", ">ranks", ">experts", "holds"});
  for (const Dataset& dataset : datasets) {
    const ModelInfo& info = dataset.info;
    table.AddRow({dataset.label.empty() ? "(all)" : dataset.label,
                  dataset.stage.empty() ? "-" : dataset.stage, CountOrDash(info.total_layers),
                  CountOrDash(info.moe_layers), FormatLayerList(info.dense_layers),
                  CountOrDash(info.ranks), CountOrDash(info.experts), DescribeContents(dataset)});
  }
  return table.Text();
}

}  // namespace gs::hotspot
