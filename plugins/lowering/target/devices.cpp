#include "target/devices.hpp"

#include <algorithm>

#include "support/options.hpp"

namespace gs::lowering {

Devices::Devices(Host host, gs_options options) : host_(host), cpu_(host, "cpu", options) {
  size_t available = std::min(cpu_.max_streams(), kMaxStreams);
  const std::string name(FindOption(options, "backend"));
  if (!name.empty() && name != cpu_.backend_name()) {
    Device& accelerator = accelerator_.emplace(host, name, options);
    accelerator.NegotiateAbilities(host);
    available = std::min({available, accelerator.max_streams(), kMaxStreams / 2});
  }

  const auto wanted = NumberOption<size_t>(options, "streams");
  if (wanted == 1) return;
  if (wanted <= available) {
    streams_each_ = wanted;
  } else {
    host.Log(GS_LOG_WARNING, wanted, " streams were asked for and ", available,
             " can be had, so the model runs on one");
  }
}

std::optional<size_t> Devices::PartnerOf(size_t stream) const {
  const size_t first = stream - stream % streams_each_;
  size_t partner = first + (stream + 1) % streams_each_;
  if (partner == kDefaultMainStreamId && streams_each_ > 1) ++partner;
  return partner != stream ? std::optional(partner) : std::nullopt;
}

}  // namespace gs::lowering
