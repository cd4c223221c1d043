// The options of a communicator.
#include "comm/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/numbers.hpp"

namespace gs::distributed {
namespace {

constexpr std::string_view kCommOptions[] = {"deadline", "window_bytes", "transport",
                                             "ranks_per_node", "opcode"};

}  // namespace

CommSettings CommSettings::From(gs_options options) {
  for (const gs_option& option : std::span(options.items, options.count)) {
    Require(std::ranges::count(kCommOptions, option.name) > 0 ||
                FindOption(options, option.name).empty(),
            "a communicator has no option \"", option.name,
            "\"; it has deadline, window_bytes, transport, ranks_per_node and opcode");
  }
  CommSettings settings;
  const auto read = [&]<typename Number>(const char* name, Number& value, Number least,
                                         Number most) {
    value = FindNumberOption(options, name, least, most).value_or(value);
  };
  double seconds = settings.deadline.count();
  read("deadline", seconds, 0.001, 1e7);
  settings.deadline = Seconds(seconds);
  // MPI counts a put's bytes in an int.
  read("window_bytes", settings.window_bytes, size_t{4096}, size_t{1} << 31);
  read("ranks_per_node", settings.ranks_per_node, 1, INT32_MAX);
  read("opcode", settings.opcode, INT32_MIN, INT32_MAX);
  if (const std::string_view text = FindOption(options, "transport"); !text.empty()) {
    Require(text == "auto" || text == "shared" || text == "rma", "transport is \"", text,
            "\", must be auto, shared or rma");
    settings.transport = text;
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
