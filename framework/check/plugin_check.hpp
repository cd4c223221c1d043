// `plugins check`. None of the plugin's code runs in this process.
#pragma once

#include "host.hpp"

namespace gs::framework {

const Feature& CheckSchema();

// Throws FAILED, with a line for each check that failed; outcome has them all.
void CheckPlugin(const Host& host, const Json& options, Outcome& outcome);

}  // namespace gs::framework
