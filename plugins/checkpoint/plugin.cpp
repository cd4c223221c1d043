// The checkpoint plugin: published models, from the hub's cache to a graph.
#include "source/features.hpp"

GS_PLUGIN({"checkpoint.reader", GS_CHECKPOINT_READER_ID, &gs::checkpoint::kCheckpointReader},
          {"model_source.checkpoint", GS_MODEL_SOURCE_ID, &gs::checkpoint::kModelSource},
          gs::OfferStep<gs::checkpoint::PullStep>("checkpoint.pull"),
          gs::OfferStep<gs::checkpoint::InspectStep>("checkpoint.inspect"))
