// Arrays of the experts that tokens chose.
#include "dumps/routes.hpp"

#include <algorithm>

namespace gs::hotspot {

LoadSource WithContentsOfName(LoadSource source, std::string_view name) {
  if (source.stated.contents == GS_CONTENTS_UNSTATED &&
      std::ranges::count(kVllmRouteNames, name) > 0) {
    source.stated.contents = GS_CONTENTS_IDS_BY_TOKEN;
  }
  return source;
}

void CountRoutes(const ExpertWindows& ids, gs_load_contents order, SparseLoad& load) {
  const bool rows_are_layers = order == GS_CONTENTS_IDS_BY_TOKEN && ids.has_window_axis;
  load.SetLayerCount(rows_are_layers ? ids.layers : ids.count);
  size_t index = 0;
  ids.for_each([&](std::span<const double> matrix) {
    for (size_t row = 0; row < ids.layers; ++row) {
      const std::span<const double> chosen = matrix.subspan(row * ids.experts, ids.experts);
      // No token chooses one expert twice: this is a dense layer's row, or an unused one.
      const bool is_padding =
          chosen.size() > 1 && std::ranges::count(chosen, chosen[0]) == std::ssize(chosen);
      if (!is_padding) load.AddToken(static_cast<uint32_t>(rows_are_layers ? row : index), chosen);
    }
    ++index;
  });
}

}  // namespace gs::hotspot
