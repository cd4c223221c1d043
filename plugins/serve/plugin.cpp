// The serve plugin: models behind HTTP.
#include "step/serve.hpp"

GS_PLUGIN(gs::OfferStep<gs::serve::Serve>("serve.http"))
