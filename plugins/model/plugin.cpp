// The model plugin: steps that run, check, time, explain and tune an ONNX model.
#include "steps/steps.hpp"

GS_PLUGIN(gs::OfferStep<gs::model::Infer>("model.infer"),
          gs::OfferStep<gs::model::Verify>("model.verify"),
          gs::OfferStep<gs::model::Bench>("model.bench"),
          gs::OfferStep<gs::model::Inspect>("model.inspect"),
          gs::OfferStep<gs::model::Tune>("model.tune"))
