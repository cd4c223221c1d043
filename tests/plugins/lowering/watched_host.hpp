// A host whose CPU backend counts its memory and uploads, and can be made to fail.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/test_host.hpp"

namespace gs::lowering {

// One at a time, since the backend's functions find it through a global.
class WatchedHost {
 public:
  explicit WatchedHost(const std::vector<std::string>& extra_folders = {});
  WatchedHost(const WatchedHost&) = delete;
  WatchedHost& operator=(const WatchedHost&) = delete;

  Host host() const { return Host(&table_); }
  std::string log() const { return real_.log(); }

  size_t live_bytes = 0;
  size_t allocations = 0;
  size_t uploads = 0;

  // Counts down at each call of the backend that can fail. From zero on, they all do.
  int64_t calls_until_failure = INT64_MAX;

 private:
  testing::TestHost real_;
  gs_host table_;
};

}  // namespace gs::lowering
