// How the steps show routes and shapes.
#pragma once

#include <span>
#include <string>

#include "gearshift/hybrid.h"
#include "gearshift/io/step_output.hpp"
#include "gearshift/steps/amounts.hpp"

namespace gs::model {

// The keys `shapes`, `path` and `gear`, the last of which is null on the dynamic path.
Json RouteJson(std::span<const gs_shape> shapes, gs_route route);

// Of an object with those keys: "gear 1" or "dynamic".
std::string RouteText(const Json& run);

// Of a list of lists: "[1,16] [1,16,384]", with a run of equal shapes written once.
std::string ShapesText(const Json& shapes);

}  // namespace gs::model
