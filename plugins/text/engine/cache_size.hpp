// How many pages of keys and values a decoder gets.
#pragma once

#include <memory>
#include <string>

#include "engine/settings.hpp"
#include "gearshift/backend.h"
#include "gearshift/cpp/host.hpp"
#include "gearshift/draft/checkpoint.h"

namespace gs::text {

// Let it live until the model has loaded: it holds the device that it asked, whose driver would
// otherwise be started twice.
class CacheSizer {
 public:
  // The settings outlive it.
  CacheSizer(Host host, std::string backend, const EngineSettings& settings)
      : host_(host), backend_(std::move(backend)), settings_(settings) {}

  size_t Pages(const gs_checkpoint_info& model);

 private:
  uint64_t FreeBytes();

  Host host_;
  std::string backend_;
  const EngineSettings& settings_;
  std::shared_ptr<gs_device> device_;
};

}  // namespace gs::text
