// The checkpoint plugin: published models, from the hub's cache to a graph.
#include "architectures/architectures.hpp"
#include "source/features.hpp"

namespace gs::checkpoint {
namespace {

std::vector<gs_offer> AllOffers() {
  std::vector<gs_offer> offers = arch::Offers();
  offers.insert(offers.end(), {{"checkpoint.reader", GS_CHECKPOINT_READER_ID, &kCheckpointReader},
                               {"model_source.checkpoint", GS_MODEL_SOURCE_ID, &kModelSource},
                               OfferStep<PullStep>("checkpoint.pull"),
                               OfferStep<InspectStep>("checkpoint.inspect")});
  return offers;
}

}  // namespace
}  // namespace gs::checkpoint

GS_PLUGIN(gs::checkpoint::AllOffers())
