// The feature plugin: which optional features the runtime and a backend have in common.
#include "negotiator.hpp"
#include "report_step.hpp"

GS_PLUGIN_WITH_STATE(gs::feature::Negotiator,
                     {"feature.negotiator", GS_NEGOTIATOR_ID, &gs::feature::kNegotiatorTable},
                     gs::OfferStep<gs::feature::ReportStep>("feature.report"))
