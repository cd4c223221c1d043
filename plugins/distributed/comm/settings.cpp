// The options of a communicator.
#include "comm/settings.hpp"

#include <fmt/core.h>

#include <charconv>
#include <limits>

#include "gearshift/cpp/host.hpp"

namespace gs::distributed {
namespace {

template <typename Number>
Number NumberOption(std::string_view name, std::string_view text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  Require(error == std::errc() && end == text.end() && value >= least && value <= most,
          fmt::format("{} is \"{}\", must be a number from {} to {}", name, text, least, most));
  return value;
}

}  // namespace

CommSettings CommSettings::From(gs_options options) {
  using Word = std::numeric_limits<int32_t>;
  CommSettings settings;
  for (const gs_option& option : std::span(options.items, options.count)) {
    const std::string_view name = option.name;
    const std::string_view text = FindOption(options, name);
    if (text.empty()) continue;
    if (name == "deadline") {
      settings.deadline = Seconds(NumberOption(name, text, 0.001, 1e7));
    } else if (name == "window_bytes") {
      // MPI counts a put's bytes in an int.
      settings.window_bytes = NumberOption<size_t>(name, text, 4096, size_t{1} << 31);
    } else if (name == "transport") {
      Require(text == "auto" || text == "shared" || text == "rma", "transport is \"", text,
              "\", must be auto, shared or rma");
      settings.transport = text;
    } else if (name == "ranks_per_node") {
      settings.ranks_per_node = NumberOption(name, text, 1, Word::max());
    } else {
      Require(name == "opcode", "a communicator has no option \"", name,
              "\"; it has deadline, window_bytes, transport, ranks_per_node and opcode");
      settings.opcode = NumberOption(name, text, Word::min(), Word::max());
    }
  }
  return settings;
}

std::string CommSettings::Shared() const {
  return StrCat("window_bytes ", window_bytes, ", transport ", transport,
                ranks_per_node > 0 ? StrCat(", ranks_per_node ", ranks_per_node) : "", ", opcode ",
                opcode);
}

std::string SecondsText(Seconds time) { return fmt::format("{:g} s", time.count()); }

}  // namespace gs::distributed
