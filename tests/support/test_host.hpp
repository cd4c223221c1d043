// A host that finds this build's plugins and no others, and keeps its log.
#pragma once

#include <memory>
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

  // What has been logged, one message a line.
  std::string log() const;

 private:
  struct Journal;
  TestHost(const std::vector<std::string>& extra_folders, std::unique_ptr<Journal> journal);

  std::unique_ptr<Journal> journal_;
};

}  // namespace gs::testing
