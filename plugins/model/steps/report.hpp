// How the steps show routes and shapes.
#pragma once

#include <span>
#include <string>

#include "gearshift/hybrid.h"
#include "gearshift/io/step_output.hpp"

namespace gs::model {

// The keys `shapes`, `path` and `gear`, the last of which is null on the dynamic path.
Json RouteJson(std::span<const gs_shape> shapes, gs_route route);

// "gear 1" or "dynamic".
std::string RouteText(gs_route route);

// "[1,16] [1,16,384]", with a run of equal shapes written once.
std::string ShapesText(std::span<const gs_shape> shapes);

}  // namespace gs::model
