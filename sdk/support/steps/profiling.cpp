#include "gearshift/steps/profiling.hpp"

#include "gearshift/cpp/options.hpp"
#include "gearshift/steps/amounts.hpp"

namespace gs {
namespace {

constexpr size_t kShownOperators = 10;

std::string CostliestOperatorsText(const Json& operators) {
  const auto has_memory = [](const Json& item) { return item.contains("memory"); };
  const bool shows_memory = std::any_of(operators.begin(), operators.end(), has_memory);
  Table table(
      {"operator", "backend", ">calls", ">ms", ">share", shows_memory ? ">GB/s, computed" : ""});
  for (size_t i = 0; i < std::min(operators.size(), kShownOperators); ++i) {
    const Json& item = operators[i];
    table.AddRow({item.at("op"), item.at("backend"), item.at("calls").dump(),
                  Decimals(item.at("ms"), 3),
                  Decimals(item.at("share").get<double>() * 100, 1) + "%",
                  has_memory(item) ? Decimals(item.at("memory").at("gb_per_s"), 1) : ""});
  }
  return table.Text();
}

}  // namespace

Profiling::Profiling(const StepCall& call, const gs_observer* next) : call_(call), next_(next) {
  if (!call.Has("profile")) {
    Require(!call.Has("profile_attributes") && !call.Has("profile_memory") &&
                !call.Has("profile_events"),
            "--profile-attributes, --profile-memory and --profile-events need --profile");
    return;
  }
  profiler_ = call.host().Acquire<gs_profiler>("profile.profiler", "1", GS_PROFILER_ID);
  const OptionList options = OptionsFor(call, "profile.profiler");
  gs_profile* profile = nullptr;
  Check(profiler_->create(profiler_.self, call.Text("profile").c_str(), OptionView(options).get(),
                          next, &profile));
  profile_ = {profile, profiler_->destroy};
}

const gs_observer* Profiling::observer() const {
  return profile_ ? profiler_->observer(profile_.get()) : next_;
}

void Profiling::Start() const {
  if (profile_) profiler_->mark(profile_.get());
}

// Even a rank without a profile takes part, so that none is left waiting.
void Profiling::Gather(Ranks& ranks) const {
  std::string own;
  if (profile_ && ranks.rank() != 0) Check(profiler_->export_part(profile_.get(), SinkInto(own)));
  const std::vector<Json> parts = ranks.Gather(std::move(own));
  if (!profile_ || ranks.rank() != 0) return;
  for (size_t rank = 1; rank < parts.size(); ++rank) {
    const auto& part = parts[rank].get_ref<const std::string&>();
    Require(!part.empty(), "--profile was given to rank 0, but not to rank ", rank);
    Check(profiler_->add_part(profile_.get(), rank, part.data(), part.size()));
  }
}

std::string Profiling::Save() const {
  if (!profile_) {
    call_.SetJson("profile", "null");
    return "";
  }
  std::string summary_text;
  Check(profiler_->save(profile_.get(), SinkInto(summary_text)));
  Json summary = {{"path", call_.Text("profile")}};
  summary.update(Json::parse(summary_text));
  SetResult(call_, {{"profile", summary}});

  const Json& dropped = summary.at("dropped_events");
  return StrCat('\n', CostliestOperatorsText(summary.at("operators")), "The profile of ",
                summary.at("runs").dump(), " runs is in ", call_.Text("profile"), '\n',
                dropped == 0 ? ""
                             : StrCat("Its last ", dropped.dump(),
                                      " events count only in the totals; --profile-events keeps "
                                      "more.\n"));
}

}  // namespace gs
