// A host that logs nothing. GEARSHIFT_PLUGIN_PATH gives it the plugins of the release build.
#pragma once

#include "fuzz/harness.hpp"
#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"
#include "gearshift/embed.h"

namespace gs::fuzz {

inline const gs_host* QuietHost() {
  static const gs_host* const kHost = [] {
    const gs_host_options options{.struct_size = sizeof(options),
                                  .log = [](void*, gs_log_level, const char*) {}};
    const gs_host* host = nullptr;
    Check(gs_host_create(&options, &host));
    gs_feature backend{};
    if (const OwnedStatus failure(
            host->acquire(host, "backend.cpu", nullptr, GS_BACKEND_ID, &backend));
        failure) {
      Report(failure->message);
    }
    return host;
  }();
  return kHost;
}

}  // namespace gs::fuzz
