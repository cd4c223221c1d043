// A host that Python owns, with the steps, the pipelines and the planner that it reaches.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/embed.h"
#include "interpreter.hpp"

namespace gs::python {

class OwnedHost {
 public:
  explicit OwnedHost(const std::vector<std::string>& plugin_folders);

  // Its copies keep the host alive.
  const std::shared_ptr<const gs_host>& table() const { return table_; }

 private:
  std::shared_ptr<const gs_host> table_;
};

void BindHost(nb::module_& module);

}  // namespace gs::python
