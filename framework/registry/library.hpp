// Opens a plugin's library, and checks that its code is what its manifest promised.
#pragma once

#include "gearshift/plugin.h"
#include "registry/plugin_file.hpp"

namespace gs::framework {

// Whether any host of this process has loaded it.
bool IsLoaded(const PluginFile& file);

// The library stays loaded for the rest of the process.
const gs_plugin& LoadCode(const PluginFile& file);

// Loads it, and checks its offers.
const gs_plugin& OpenLibrary(const PluginFile& file);

// Null if the code does not offer the feature.
const void* FindTable(const gs_plugin& code, const Feature& feature);

}  // namespace gs::framework
