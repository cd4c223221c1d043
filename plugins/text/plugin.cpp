// The text plugin: sequences, their scheduler and sampling, and the steps that use them.
#include "gearshift/cpp/plugin.hpp"

GS_PLUGIN()
