// --field: which part of a file holds the load.
#include "dumps/fields.hpp"

#include <algorithm>

#include "dumps/routes.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {

std::string ListOfFields(std::span<const std::string> names) {
  constexpr size_t kMostListed = 12;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMostListed))) {
    list += StrCat(list.empty() ? "" : ", ", Excerpt(name));
  }
  return names.size() > kMostListed ? list + ", ..." : list;
}

std::string ChooseField(std::span<const std::string> names, const std::string& stated,
                        std::string_view noun) {
  Require(!names.empty(), "it holds no ", noun);
  if (!stated.empty()) {
    Require(std::ranges::count(names, stated) > 0, "it has no ", noun, ' ', Excerpt(stated),
            ", only ", ListOfFields(names));
    return stated;
  }
  if (names.size() == 1) return names[0];
  const auto is_known = [](std::string_view name) {
    return name == kSglangCountsKey || std::ranges::count(kVllmRouteNames, name) > 0;
  };
  Require(std::ranges::count_if(names, is_known) == 1, "it holds ", names.size(), ' ', noun,
          "s: ", ListOfFields(names), ". Name the one with the load with --field");
  return *std::ranges::find_if(names, is_known);
}

}  // namespace gs::hotspot
