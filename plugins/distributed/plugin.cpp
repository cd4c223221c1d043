// The distributed plugin: the task codes that describe a wait for another rank's signal.
#include "aicpu/steps.hpp"

GS_PLUGIN(gs::OfferStep<gs::distributed::DecodeStep>("aicpu.decode"),
          gs::OfferStep<gs::distributed::EncodeStep>("aicpu.encode"))
