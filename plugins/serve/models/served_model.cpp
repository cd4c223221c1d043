#include "models/served_model.hpp"

#include "gearshift/steps/job.hpp"
#include "http/refusal.hpp"

namespace gs::serve {

ServedModel::ServedModel(Host host, ModelSettings settings, prometheus::Registry& registry)
    : host_(host), settings_(std::move(settings)), metrics_(registry, settings_.name) {}

Json ServedModel::LiveFigures() const { return Json::object(); }

std::string ServedModel::LoadStoreBytes() const {
  throw Refusal(404, StrCat("no token of the model '", name(), "' has reached an expert"));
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
  options.insert(options.end(), defaults.begin(), defaults.end());
  options.insert(options.end(), settings_.options.begin(), settings_.options.end());
  return options;
}

}  // namespace gs::serve
