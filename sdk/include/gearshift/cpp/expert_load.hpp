// Owning forms of placements and load shapes, and load readers as classes:
//
//   struct MyReader {
//     static constexpr const char* kDescription = "a dump of my server";
//     static int32_t Recognize(const gs::LoadSource& source);
//     static void Read(const gs::LoadSource& source, const gs::LoadSink& sink);  // throws
//     gs::Error
//   };
//   GS_PLUGIN(gs::OfferLoadReader<MyReader>("load_reader.mine"))
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/plugin.hpp"
#include "gearshift/cpp/structs.hpp"
#include "gearshift/expert_load.h"

namespace gs {

// Where the MoE layers lie among all of a model's layers. Either member may be unknown.
struct LayerNumbering {
  std::vector<uint32_t> numbers;
  size_t total = 0;

  static LayerNumbering From(const uint32_t* numbers, size_t count, size_t total) {
    return {{numbers, numbers + (numbers != nullptr ? count : 0)}, total};
  }
  const uint32_t* data() const { return numbers.empty() ? nullptr : numbers.data(); }
  bool operator==(const LayerNumbering&) const = default;
};

struct Placement {
  size_t layers = 0;
  size_t ranks = 0;
  size_t slots = 0;  // On each rank.
  std::vector<int32_t> experts;
  size_t shared_ranks = 0;
  LayerNumbering numbering;

  static Placement From(const gs_placement& view) {
    const size_t cells = view.layer_count * view.rank_count * view.slots_per_rank;
    return {view.layer_count,
            view.rank_count,
            view.slots_per_rank,
            {view.experts, view.experts + cells},
            view.shared_rank_count,
            LayerNumbering::From(view.layer_numbers, view.layer_count, view.total_layer_count)};
  }
  gs_placement view() const {
    return {sizeof(gs_placement), layers,           ranks,          slots, experts.data(),
            shared_ranks,         numbering.data(), numbering.total};
  }

  // All ranks' slots in one layer.
  std::span<const int32_t> Layer(size_t layer) const {
    return std::span(experts).subspan(layer * ranks * slots, ranks * slots);
  }
  bool operator==(const Placement&) const = default;
};

// See gs_load_shape. An empty stage is unknown.
struct LoadShape {
  std::string stage;
  gs_load_columns kind = GS_COLUMNS_EXPERTS;
  uint32_t flags = 0;
  size_t layers = 0;
  size_t columns = 0;
  size_t experts = 0;
  size_t ranks = 0;
  size_t shared_ranks = 0;
  LayerNumbering numbering;

  static LoadShape From(const gs_load_shape& view) {
    return {view.stage != nullptr ? view.stage : "",
            view.columns,
            view.flags,
            view.layer_count,
            view.column_count,
            view.expert_count,
            view.rank_count,
            view.shared_rank_count,
            LayerNumbering::From(view.layer_numbers, view.layer_count, view.total_layer_count)};
  }
  gs_load_shape view() const {
    return {sizeof(gs_load_shape),
            stage.empty() ? nullptr : stage.c_str(),
            kind,
            flags,
            layers,
            columns,
            experts,
            ranks,
            shared_ranks,
            numbering.data(),
            numbering.total};
  }
  size_t cells() const { return layers * columns; }
  bool is_timed() const { return kind == GS_COLUMNS_RANK_TIME || (flags & GS_LOAD_TIMES) != 0; }
};

// What the user states where a source cannot tell. See gs_load_source.
struct StatedFacts {
  std::optional<std::string> recorded_under;
  size_t ranks = 0;
  size_t experts = 0;
  gs_load_contents contents = GS_CONTENTS_UNSTATED;
  bool zero_rows_are_dense = false;
  std::string field = {};
  size_t window_tokens = 0;
  std::string reader = {};  // Whom to give the source to. It does not reach that reader.

  // Empty both if the server had no placement, and if that is unstated.
  std::string placement_path() const { return recorded_under.value_or(""); }
};

struct LoadSource {
  std::string path;
  bool is_folder = false;
  std::string_view head;
  StatedFacts stated = {};

  static LoadSource From(const gs_load_source& theirs) {
    const gs_load_source view = KnownPart(theirs);
    LoadSource source{view.path,
                      view.head == nullptr,
                      {static_cast<const char*>(view.head), view.head_bytes},
                      {std::nullopt, view.rank_count, view.expert_count, view.contents,
                       view.zero_rows_are_dense != 0, view.field != nullptr ? view.field : "",
                       view.window_tokens}};
    if (view.recorded_under != nullptr) source.stated.recorded_under = view.recorded_under;
    return source;
  }
};

class LoadSink {
 public:
  explicit LoadSink(const gs_load_sink* sink) : sink_(sink) {}

  void BeginLoad(const LoadShape& shape) const {
    const gs_load_shape view = shape.view();
    Check(sink_->begin_load(sink_, &view));
  }
  void AddWindow(std::span<const double> load) const {
    Check(sink_->add_window(sink_, load.data()));
  }
  void SetPlacement(const std::string& stage, const Placement& placement) const {
    const gs_placement view = placement.view();
    Check(sink_->set_placement(sink_, stage.empty() ? nullptr : stage.c_str(), &view));
  }
  template <typename... Parts>
  void Warn(const Parts&... parts) const {
    sink_->warn(sink_, StrCat(parts...).c_str());
  }
  void Progress(double fraction) const { Check(sink_->progress(sink_, fraction)); }

 private:
  const gs_load_sink* sink_;
};

template <typename Reader>
gs_offer OfferLoadReader(const char* name) {
  static constexpr gs_load_reader kTable{
      sizeof(gs_load_reader), Reader::kDescription,
      [](void*, const gs_load_source* source) {
        int32_t certainty = GS_NOT_RECOGNIZED;
        gs_status_free(Guard([&] { certainty = Reader::Recognize(LoadSource::From(*source)); }));
        return certainty;
      },
      [](void*, const gs_load_source* source, const gs_load_sink* sink) {
        return Guard([&] { Reader::Read(LoadSource::From(*source), LoadSink(sink)); });
      }};
  return {name, GS_LOAD_READER_ID, &kTable};
}

}  // namespace gs
