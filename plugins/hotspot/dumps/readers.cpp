// What the load readers of text formats share.
#include "dumps/readers.hpp"

#include <algorithm>

namespace gs::hotspot {

void SendWarnings(const std::vector<std::string>& warnings, const LoadSink& sink) {
  const size_t shown = std::min<size_t>(warnings.size(), 6);
  for (const std::string& warning : std::span(warnings).first(shown)) sink.Warn(warning);
  if (shown < warnings.size()) sink.Warn("and ", warnings.size() - shown, " more such warnings");
}

}  // namespace gs::hotspot
