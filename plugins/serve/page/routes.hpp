// The live page at /, and what it asks for.
#pragma once

#include <string_view>

#include "http/routes.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

// The files of this folder as one document, and its Content-Security-Policy. The build makes both.
extern const std::string_view kLivePage;
extern const std::string_view kLivePagePolicy;

void AddPageRoutes(Routes& routes, const Catalogue& catalogue);

}  // namespace gs::serve
