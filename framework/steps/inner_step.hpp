// A step that runs another one has an option of the type "step". However the inner step was
// written, it is checked like any other, and reaches the plugin as the words of a command.
#pragma once

#include "host.hpp"

namespace gs::framework {

// Null if the step runs no other.
const Option* InnerStepOption(const Feature& step);

// {"group", "verb", "--name=value", ...}, with whatever makes another process choose as the host
// does: the step's version, the pins and the lock. The options have passed CheckOptions.
Strings CommandWords(const Host& host, const Feature& step, const Json& options);

struct StepUse {
  const Feature* step;
  Json options;
};

// The step, then the one that it runs, and so on. An inner step's values are all texts.
std::vector<StepUse> WithInnerSteps(const Host& host, const Feature& step, const Json& options);

}  // namespace gs::framework
