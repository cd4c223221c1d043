// What a probe or a scraper asks for: /health and /metrics.
#pragma once

#include "http/routes.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

void AddMonitoringRoutes(Routes& routes, const Catalogue& catalogue);

// Counts and logs each reply by its route's pattern, and so with nothing that a client wrote.
std::function<void(const Route&, int status)> ReplyCounter(Host host,
                                                           prometheus::Registry& registry);

}  // namespace gs::serve
