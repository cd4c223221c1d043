// KServe's protocol, version 2, with those of Triton's additions that its client begins with.
#pragma once

#include "http/routes.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

void AddKserveRoutes(Routes& routes, const Catalogue& catalogue, Host host);

}  // namespace gs::serve
