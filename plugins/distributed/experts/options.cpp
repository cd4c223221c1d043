#include "experts/options.hpp"

#include <charconv>

#include "gearshift/cpp/host.hpp"

namespace gs::distributed {
namespace {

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
  GroupOptions parsed{.placement = std::string(FindOption(options, "placement")),
                      .rebalance_every = FindWholeNumber(options, "rebalance_every").value_or(0),
                      .max_moves = FindWholeNumber(options, "max_moves")};
  Require(!parsed.max_moves || parsed.rebalance_every > 0,
          "option max_moves needs rebalance_every");
  return parsed;
}

}  // namespace gs::distributed
