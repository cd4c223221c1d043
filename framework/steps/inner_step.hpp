// A step that runs another one has an option of the type "step". However the inner step was
// written, it is checked like any other, and reaches the plugin as the words of a command.
#pragma once

#include <string_view>

#include "host.hpp"

namespace gs::framework {

// Null if the step runs no other.
const Option* InnerStepOption(const Feature& step);

// Like Host::FindStep, but it must be the version that a command gets.
const Feature& FindInnerStep(const Host& host, std::string_view uses);

// {"group", "verb", "--name=value", ...}. The options have passed CheckOptions.
Strings CommandWords(const Feature& step, const Json& options);

}  // namespace gs::framework
