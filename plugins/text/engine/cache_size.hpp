// How many pages of keys and values a decoder gets.
#pragma once

#include <memory>
#include <string>

#include "gearshift/backend.h"
#include "gearshift/cpp/host.hpp"
#include "gearshift/draft/checkpoint.h"

namespace gs::text {

// Let it live until the model has loaded: it holds the device that it asked, whose driver would
// otherwise be started twice.
class CacheSizer {
 public:
  // The options are the engine's, checked, and outlive it.
  CacheSizer(Host host, std::string backend, gs_options options)
      : host_(host), backend_(std::move(backend)), options_(options) {}

  size_t Pages(const gs_checkpoint_info& model);

 private:
  uint64_t FreeBytes();

  Host host_;
  std::string backend_;
  gs_options options_;
  std::shared_ptr<gs_device> device_;
};

}  // namespace gs::text
