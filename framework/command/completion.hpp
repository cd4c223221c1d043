// Shell completion. Each shell's script asks `gearshift __complete WORD...` at every Tab.
#pragma once

#include <string>

#include "host.hpp"

namespace gs::framework {

// Takes "bash", "zsh" or "fish".
std::string CompletionScript(std::string_view shell);

// What may stand for `current` after the words `before`. The answer is the line "paths", which
// leaves the rest to the shell, or the line "words" and then lines of WORD, a tab, and its help.
std::string Complete(const Host& host, const Strings& before, const std::string& current);

}  // namespace gs::framework
