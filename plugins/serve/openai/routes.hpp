// OpenAI's API, and reranking.
#pragma once

#include "http/routes.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

void AddOpenAiRoutes(Routes& routes, const Catalogue& catalogue);

}  // namespace gs::serve
