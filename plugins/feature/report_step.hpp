// The report: each feature with both versions, the decision and its reason.
#pragma once

#include "gearshift/cpp/step.hpp"
#include "negotiator.hpp"

namespace gs::feature {

// One backend's, as JSON.
std::string ReportText(const Negotiator& negotiator, const std::string& backend);

void ReportStep(const StepCall& call);

}  // namespace gs::feature
