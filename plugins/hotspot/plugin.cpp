#include "gearshift/cpp/plugin.hpp"

#include "offers.hpp"

GS_PLUGIN(gs::hotspot::AllOffers())
