// The gs_load_sink: the one place that checks what any reader gives.
#include "store/import_sink.hpp"

#include <algorithm>
#include <utility>

#include "store/checks.hpp"

namespace gs::hotspot {
namespace {

constexpr const char* kTraceLabel = "profiling";
constexpr const char* kDefaultStage = "decode";
constexpr size_t kMaxWarnings = 100;

}  // namespace

// The first failure is kept, and answers every later call.
template <typename Body>
gs_status* ImportSink::Enter(const gs_load_sink* sink, const Body& body) noexcept {
  auto& self = const_cast<ImportSink&>(static_cast<const ImportSink&>(*sink));
  if (!self.failure_) self.failure_.reset(Guard([&] { body(self); }));
  return self.failure_ ? gs_status_new(self.failure_->code, self.failure_->message) : nullptr;
}

ImportSink::ImportSink(Host host, Store& store, std::string source, Choice choice)
    : gs_load_sink{sizeof(gs_load_sink)},
      host_(host),
      store_(store),
      source_(std::move(source)),
      choice_(std::move(choice)),
      progress_(host, "reading " + source_) {
  begin_load = [](const gs_load_sink* sink, const gs_load_shape* shape) {
    return Enter(sink, [&](ImportSink& self) { self.BeginLoad(shape); });
  };
  add_window = [](const gs_load_sink* sink, const double* load) {
    return Enter(sink, [&](ImportSink& self) { self.AddWindow(load); });
  };
  set_placement = [](const gs_load_sink* sink, const char* stage, const gs_placement* placement) {
    return Enter(sink, [&](ImportSink& self) { self.SetPlacement(stage, placement); });
  };
  warn = [](const gs_load_sink* sink, const char* message) {
    if (message == nullptr) return;
    gs_status_free(Enter(sink, [&](ImportSink& self) { self.Warn(message); }));
  };
  progress = [](const gs_load_sink* sink, double fraction) {
    return Enter(sink, [&](ImportSink& self) { self.progress_.Report(fraction); });
  };
}

std::optional<std::string> ImportSink::KeptStage(const char* named_stage) {
  if (named_stage == nullptr) return choice_.stage.empty() ? kDefaultStage : choice_.stage;
  CheckStage(named_stage);
  if (choice_.stage.empty() || choice_.stage == named_stage) return named_stage;
  dropped_stages_.insert(named_stage);
  return std::nullopt;
}

void ImportSink::BeginLoad(const gs_load_shape* view) {
  RequireStruct(view);
  EndLoad();
  OpenLoad& load = open_.emplace(OpenLoad{});
  const std::optional<std::string> stage = KeptStage(view->stage);
  if (!stage) return;

  CheckExtent(*view);
  LoadShape shape = LoadShape::From(*view);
  shape.stage = open_stage_ = *stage;
  CheckShape(shape);
  Found& found = stages_[*stage];
  Require(!found.load, "there are two loads for the stage ", *stage);

  const char* label = shape.is_timed() ? kTraceLabel : kDefaultLabel;
  load.id = store_.BeginLoad(choice_.label.empty() ? label : choice_.label, shape, source_);
  load.sums = {shape.layers, shape.columns, std::vector<double>(shape.cells())};
  found.load = std::move(shape);
}

void ImportSink::AddWindow(const double* load) {
  host_.ThrowIfCancelled();
  if (!open_ || load == nullptr) {
    Fail(GS_INVALID_ARGUMENT, "the reader gave a window without values, or before its shape");
  }
  if (!open_->id) return;
  const std::span window(load, open_->sums.values.size());
  const int64_t id = *open_->id;
  LoadMatrix& sums = open_->sums;
  const size_t position = open_->windows++;
  WithContext([&] { AddCheckedWindow(window, sums); }, "window ", position);
  store_.AddWindow(id, position, window);
}

void ImportSink::EndLoad() {
  if (open_ && open_->id &&
      std::ranges::all_of(open_->sums.values, [](double sum) { return sum == 0; })) {
    idle_stages_.push_back(open_stage_);
  }
  open_.reset();
}

void ImportSink::SetPlacement(const char* named_stage, const gs_placement* view) {
  RequireStruct(view);
  const std::optional<std::string> stage = KeptStage(named_stage);
  if (!stage) return;

  CheckExtent(*view);
  Found& found = stages_[*stage];
  Require(!found.placement, "there are two placements for the stage ", *stage);
  const Placement& placement = found.placement.emplace(Placement::From(*view));
  CheckPlacement(placement);
  store_.SetPlacement(choice_.label.empty() ? kDefaultLabel : choice_.label, *stage, placement,
                      source_);
}

void ImportSink::Warn(const std::string& message) {
  if (warnings_.size() > kMaxWarnings) return;
  warnings_.push_back(warnings_.size() < kMaxWarnings ? message : "further warnings are left out");
  host_.Log(GS_LOG_WARNING, warnings_.back());
}

std::vector<std::string> ImportSink::Finish() {
  Check(failure_.release());
  EndLoad();
  if (stages_.empty() && !dropped_stages_.empty()) {
    Fail(GS_NOT_FOUND, "it has nothing for the stage ", choice_.stage, ", only for ",
         *dropped_stages_.begin());
  }
  Require(!stages_.empty(), "it holds neither load nor a placement");
  if (!idle_stages_.empty()) {
    Require(idle_stages_.size() < stages_.size(),
            "the load is all zero: nothing was recorded, so there is nothing to show or to plan");
    Fail(GS_INVALID_ARGUMENT, "the ", idle_stages_[0],
         " load is all zero; --stage imports the other stage alone");
  }
  for (const auto& [stage, found] : stages_) {
    if (!found.placement) continue;
    const Placement& placement = *found.placement;
    if (found.load) {
      const LoadShape& load = *found.load;
      WithContext([&] { CheckAgreement(load, placement); }, "stage ", stage);
    } else if (const std::string unplaced =
                   DescribeUnplacedExpert(placement, CountExperts(placement));
               !unplaced.empty()) {
      Warn(StrCat(source_, ": ", unplaced));
    }
  }
  return std::move(warnings_);
}

}  // namespace gs::hotspot
