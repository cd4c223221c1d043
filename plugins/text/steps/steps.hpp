// The steps of the group `text`. The manifest has their options and results.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::text {

void Tokenize(const StepCall& call);
void Generate(const StepCall& call);
void Converse(const StepCall& call);
void Embed(const StepCall& call);
void Rerank(const StepCall& call);
void Perplexity(const StepCall& call);
void Bench(const StepCall& call);

}  // namespace gs::text
