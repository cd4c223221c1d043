// The options of a communicator.
#include "comm/settings.hpp"

#include <fmt/core.h>

#include "gearshift/cpp/options.hpp"

namespace gs::distributed {

CommSettings CommSettings::From(Host host, gs_options given) {
  const OptionList checked = CheckedOptions(host, "distributed.collectives@1", given);
  const OptionView view(checked);
  const gs_options options = view.get();
  return {.deadline = Seconds(NumberOption<double>(options, "deadline")),
          .window_bytes = NumberOption<size_t>(options, "window_bytes"),
          .transport = std::string(FindOption(options, "transport")),
          .ranks_per_node = OptionalNumber<int32_t>(options, "ranks_per_node").value_or(0),
          .opcode = NumberOption<int32_t>(options, "opcode")};
}

std::string CommSettings::Shared() const {
  return StrCat("window_bytes ", window_bytes, ", transport ", transport,
                ranks_per_node > 0 ? StrCat(", ranks_per_node ", ranks_per_node) : "", ", opcode ",
                opcode);
}

std::string SecondsText(Seconds time) { return fmt::format("{:g} s", time.count()); }

}  // namespace gs::distributed
