#include "experts/options.hpp"

#include "gearshift/cpp/options.hpp"

namespace gs::distributed {
namespace {

constexpr std::string_view kPlacementOption = "placement";
constexpr std::string_view kPeriodOption = "rebalance_every";
constexpr std::string_view kBudgetOption = "max_moves";

}  // namespace

GroupOptions GroupOptions::From(gs_options options) {
  GroupOptions parsed{.placement = std::string(FindOption(options, kPlacementOption)),
                      .rebalance_every = NumberOption<size_t>(options, kPeriodOption),
                      .max_moves = OptionalNumber<size_t>(options, kBudgetOption)};
  Require(!parsed.max_moves || parsed.rebalance_every > 0,
          "option max_moves needs rebalance_every");
  return parsed;
}

std::vector<gs_option> CommunicatorOptions(gs_options options) {
  std::vector<gs_option> others(options.items, options.items + options.count);
  std::erase_if(others, [](const gs_option& option) {
    return option.name == kPlacementOption || option.name == kPeriodOption ||
           option.name == kBudgetOption;
  });
  return others;
}

}  // namespace gs::distributed
