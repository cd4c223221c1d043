// What each folder offers; its features.json declares the same.
#pragma once

#include <vector>

#include "gearshift/plugin.h"

namespace gs::hotspot {

std::vector<gs_offer> DumpOffers();
std::vector<gs_offer> TensorOffers();
std::vector<gs_offer> TraceOffers();
std::vector<gs_offer> StoreOffers();
std::vector<gs_offer> PolicyOffers();
std::vector<gs_offer> PlanOffers();
std::vector<gs_offer> ReportOffers();
std::vector<gs_offer> RecorderOffers();

std::vector<gs_offer> AllOffers();

}  // namespace gs::hotspot
