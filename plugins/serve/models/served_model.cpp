#include "models/served_model.hpp"

#include "gearshift/steps/job.hpp"
#include "http/refusal.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {

ServedModel::ServedModel(Host host, ModelSettings settings, prometheus::Registry& registry)
    : host_(host),
      settings_(std::move(settings)),
      metrics_(registry, settings_.name),
      tuner_(std::make_unique<Tuner>(host, settings_, metrics_)) {}

ServedModel::~ServedModel() = default;

Json ServedModel::LiveFigures() const {
  Json figures{{"gears", Gears()}};
  if (Json experts = tuner_->watch().Figures(); !experts.is_null()) {
    figures["experts"] = std::move(experts);
  }
  return figures;
}

std::string ServedModel::LoadStoreBytes() const {
  const LoadHistory history = tuner_->watch().History();
  if (history.empty()) {
    throw Refusal(404, StrCat("no token of the model '", name(), "' has reached an expert"));
  }
  return history.StoreBytes(host_);
}

void ServedModel::RequireReady() const {
  const Stage stage = stage_;
  if (stage == Stage::kReady) return;
  throw Refusal(503, StrCat("the model '", name(), "' ",
                            stage == Stage::kLoading ? "is still loading" : "has stopped"));
}

Ticket ServedModel::Admit() {
  RequireReady();
  const size_t others = (*admitted_)++;
  Ticket ticket(admitted_.get(), [count = admitted_](void*) { --*count; });
  if (others >= settings_.max_queue) {
    throw Refusal(429,
                  StrCat("the model '", name(), "' already has ", settings_.max_queue,
                         " requests, which is all that its queue holds"),
                  "queue_full");
  }
  return ticket;
}

OptionList ServedModel::OptionsOf(const RankSetup& setup, const OptionList& defaults) const {
  OptionList options = setup.defaults;
  options.emplace_back("auto_gears", "1");
  options.insert(options.end(), defaults.begin(), defaults.end());
  options.insert(options.end(), settings_.options.begin(), settings_.options.end());
  std::ranges::copy(tuner_->overrides(), std::back_inserter(options));
  return options;
}

}  // namespace gs::serve
