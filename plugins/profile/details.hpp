// Which optional details a backend's kernels get: what the user wants, and the backend agrees to.
#pragma once

#include <map>

#include "gearshift/cpp/feature.hpp"

namespace gs::profile {

struct Details {
  bool attributes = false;
  bool memory = false;
  std::string report;  // The negotiator's.
};

class DetailChooser {
 public:
  // Reads the options "attributes" and "memory".
  DetailChooser(Host host, gs_options options);

  // Consults the negotiation once for each backend, so a profile never changes its mind.
  const Details& For(const std::string& backend);

 private:
  enum class Wish { kAuto, kOn, kOff };

  static Wish WishFrom(gs_options options, const char* name);
  bool Grant(Wish wish, const std::string& backend, const char* feature, const char* what) const;
  std::string Report(const std::string& backend) const;

  Host host_;
  Wish attributes_;
  Wish memory_;
  Feature<gs_negotiator> negotiator_;
  std::map<std::string, Details> by_backend_;
};

}  // namespace gs::profile
