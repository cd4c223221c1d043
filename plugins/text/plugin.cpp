// The text plugin: sequences, their scheduler and sampling, and the steps that use them.
#include "engine/interface.hpp"
#include "steps/steps.hpp"

GS_PLUGIN({"text.engine", GS_TEXT_ID, &gs::text::kInterface},
          gs::OfferStep<gs::text::Tokenize>("text.tokenize"),
          gs::OfferStep<gs::text::Generate>("text.generate"),
          gs::OfferStep<gs::text::Converse>("text.chat"),
          gs::OfferStep<gs::text::Embed>("text.embed"),
          gs::OfferStep<gs::text::Rerank>("text.rerank"),
          gs::OfferStep<gs::text::Perplexity>("text.perplexity"),
          gs::OfferStep<gs::text::Bench>("text.bench"))
