// A host that finds this build's plugins.
#pragma once

#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"

namespace gs::testing {

class TestHost : public Host {
 public:
  // The extra folders are searched first, so their plugins stand in for the build's.
  explicit TestHost(const std::vector<std::string>& extra_folders = {});
  TestHost(const TestHost&) = delete;
  TestHost& operator=(const TestHost&) = delete;
  ~TestHost();
};

}  // namespace gs::testing
