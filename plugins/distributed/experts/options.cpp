#include "experts/options.hpp"

#include "gearshift/cpp/options.hpp"

namespace gs::distributed {
namespace {

constexpr std::string_view kPlacementOption = "placement";
constexpr std::string_view kPeriodOption = "rebalance_every";
constexpr std::string_view kLiveOption = "auto_rebalance";
constexpr std::string_view kBudgetOption = "max_moves";

}  // namespace

GroupOptions GroupOptions::From(gs_options options) {
  GroupOptions parsed{.placement = std::string(FindOption(options, kPlacementOption)),
                      .rebalance_every = NumberOption<size_t>(options, kPeriodOption),
                      .auto_rebalance = SwitchOption(options, kLiveOption),
                      .max_moves = OptionalNumber<size_t>(options, kBudgetOption)};
  Require(!parsed.max_moves || parsed.rebalances(),
          "option max_moves needs rebalance_every or auto_rebalance");
  Require(!parsed.auto_rebalance || parsed.rebalance_every == 0,
          "options auto_rebalance and rebalance_every cannot be used together");
  return parsed;
}

std::vector<gs_option> CommunicatorOptions(gs_options options) {
  std::vector<gs_option> others(options.items, options.items + options.count);
  std::erase_if(others, [](const gs_option& option) {
    return option.name == kPlacementOption || option.name == kPeriodOption ||
           option.name == kLiveOption || option.name == kBudgetOption;
  });
  return others;
}

}  // namespace gs::distributed
