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
  // As gs_host_options has them. An empty lock_path is none.
  OwnedHost(const std::vector<std::string>& plugin_folders, const std::vector<std::string>& pins,
            const std::string& lock_path, int32_t verbosity);

  // Its copies keep the host alive.
  const std::shared_ptr<const gs_host>& table() const { return table_; }

 private:
  std::shared_ptr<const gs_host> table_;
};

void BindHost(nb::module_& module);

}  // namespace gs::python
