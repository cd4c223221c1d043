// What a server is made of: its kinds of model, and its APIs.
#pragma once

#include "http/routes.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

void AddModels(const StepCall& call, Catalogue& catalogue);

Routes RoutesOf(const StepCall& call, Catalogue& catalogue);

}  // namespace gs::serve
