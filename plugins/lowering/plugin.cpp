#include "gearshift/cpp/plugin.hpp"

#include "interface.hpp"

GS_PLUGIN(gs_offer{"lowering.compiler", GS_LOWERING_ID, &gs::lowering::kInterface})
