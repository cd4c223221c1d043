#include "offers.hpp"

#include "report/report_step.hpp"

namespace gs::hotspot {

std::vector<gs_offer> ReportOffers() { return {OfferStep<ReportStep>("hotspot.report")}; }

}  // namespace gs::hotspot
