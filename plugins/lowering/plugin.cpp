#include "gearshift/cpp/plugin.hpp"

#include "interface.hpp"
#include "list_operators.hpp"

GS_PLUGIN(gs_offer{"lowering.compiler", GS_LOWERING_ID, &gs::lowering::kInterface},
          gs::OfferStep<gs::lowering::ListOperators>("model.operators"))
