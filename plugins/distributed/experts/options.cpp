#include "experts/options.hpp"

#include <charconv>

#include "gearshift/cpp/host.hpp"

namespace gs::distributed {
namespace {

constexpr std::string_view kPlacementOption = "placement";
constexpr std::string_view kPeriodOption = "rebalance_every";
constexpr std::string_view kBudgetOption = "max_moves";

std::optional<size_t> FindWholeNumber(gs_options options, std::string_view name) {
  const std::string_view text = FindOption(options, name);
  if (text.empty()) return std::nullopt;
  size_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && stop == text.data() + text.size(), "option ", name, " is '", text,
          "', but must be a whole number");
  return number;
}

}  // namespace

GroupOptions GroupOptions::From(gs_options options) {
  GroupOptions parsed{.placement = std::string(FindOption(options, kPlacementOption)),
                      .rebalance_every = FindWholeNumber(options, kPeriodOption).value_or(0),
                      .max_moves = FindWholeNumber(options, kBudgetOption)};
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
