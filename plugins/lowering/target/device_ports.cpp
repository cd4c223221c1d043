#include "target/device_ports.hpp"

#include <ranges>
#include <set>

#include "gearshift/cpp/suggest.hpp"

namespace gs::lowering {
namespace {

void RequirePortsOn(const Device* accelerator) {
  Require(accelerator != nullptr, "it needs a second backend");
  const std::string& name = accelerator->backend_name();
  Require(!accelerator->Has(GS_BACKEND_HOST_ADDRESSABLE), "backend ", name,
          " works in host memory, so nothing is copied without the option");
  accelerator->RequireAbility(Ability::kPorts);
}

bool NamesPort(std::string_view pattern, std::string_view name) {
  return name == pattern ||
         (pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1)));
}

std::vector<size_t> PortsNamedIn(std::string_view list, std::span<const std::string_view> names) {
  std::set<size_t> ports;
  for (const auto item : std::views::split(list, ',')) {
    std::string_view pattern(item.begin(), item.end());
    while (pattern.starts_with(' ')) pattern.remove_prefix(1);
    while (pattern.ends_with(' ')) pattern.remove_suffix(1);
    bool is_found = false;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!NamesPort(pattern, names[i])) continue;
      ports.insert(i);
      is_found = true;
    }
    Require(is_found, "the model has none named '", pattern, "'", DidYouMean(pattern, names));
  }
  return {ports.begin(), ports.end()};
}

}  // namespace

DevicePorts ReadDevicePorts(gs_options options, const Devices& devices,
                            std::span<const std::string_view> inputs,
                            std::span<const std::string_view> outputs) {
  const auto read = [&](const char* option, std::span<const std::string_view> names) {
    const std::string_view list = FindOption(options, option);
    if (list.empty()) return std::vector<size_t>();
    return WithContext(
        [&] {
          RequirePortsOn(devices.accelerator());
          return PortsNamedIn(list, names);
        },
        "option ", option);
  };
  return {read("device_inputs", inputs), read("device_outputs", outputs)};
}

}  // namespace gs::lowering
