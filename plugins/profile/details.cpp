#include "details.hpp"

#include "gearshift/io/printable.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::profile {

DetailChooser::DetailChooser(Host host, gs_options options)
    : host_(host),
      attributes_(WishFrom(options, "attributes")),
      memory_(WishFrom(options, "memory")),
      negotiator_(FindNegotiator(host)) {}

DetailChooser::Wish DetailChooser::WishFrom(gs_options options, const char* name) {
  const std::string_view value = FindOption(options, name);
  if (value == "auto") return Wish::kAuto;
  return value == "on" ? Wish::kOn : Wish::kOff;
}

const Details& DetailChooser::For(const std::string& backend) {
  if (!by_backend_.contains(backend)) {
    by_backend_[backend] = {Grant(attributes_, backend, GS_FEATURE_ATTRIBUTES, "attributes"),
                            Grant(memory_, backend, GS_FEATURE_MEMORY_ACCESS, "memory traffic"),
                            Report(backend)};
  }
  return by_backend_[backend];
}

bool DetailChooser::Grant(Wish wish, const std::string& backend, const char* feature,
                          const char* what) const {
  if (wish == Wish::kOff) return false;
  gs_feature_decision decision{.struct_size = sizeof(decision),
                               .reason_text = "the feature plugin is missing"};
  if (negotiator_.table != nullptr) {
    Check(negotiator_->is_support_feature(negotiator_.self, backend.c_str(), feature, &decision));
  }
  if (decision.supported == 0 && wish == Wish::kOn) {
    host_.Log(GS_LOG_WARNING, "the profile has no ", what, " for backend ", backend, ": ", feature,
              ": ", decision.reason_text, decision.info[0] != '\0' ? ". It says: " : "",
              Printable(decision.info));
  }
  return decision.supported != 0;
}

std::string DetailChooser::Report(const std::string& backend) const {
  if (negotiator_.table == nullptr) {
    return JsonText({{"backend", backend}, {"features", Json::array()}});
  }
  std::string report;
  Check(negotiator_->report(negotiator_.self, backend.c_str(), SinkInto(report)));
  return report;
}

}  // namespace gs::profile
