// The distributed plugin: the task codes that describe a wait for another rank's signal.
#include "aicpu/steps.hpp"
#include "comm/collectives.hpp"
#include "experts/feature.hpp"
#include "launch/launch_step.hpp"

GS_PLUGIN(gs::OfferStep<gs::distributed::DecodeStep>("aicpu.decode"),
          gs::distributed::OfferExpertParallel("distributed.expert_parallel"),
          gs::OfferStep<gs::distributed::LaunchStep>("distributed.launch"),
          gs::OfferStep<gs::distributed::EncodeStep>("aicpu.encode"),
          gs::distributed::OfferCollectives())
