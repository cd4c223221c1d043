// The environment of a job that stays on this machine.
#pragma once

#include <string>
#include <vector>

#include "launch/loopback_library.hpp"

namespace gs::distributed {

// This process's, with Open MPI's settings. Each entry is NAME=VALUE.
std::vector<std::string> JobEnvironment(const LoopbackLibrary& loopback);

}  // namespace gs::distributed
