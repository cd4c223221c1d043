// The gearshift command as another's helper process.
#pragma once

#include "base/text.hpp"

namespace gs::framework {

// False, at once, unless the words are those of a helper. The first is the program's path.
bool ServeAsHelper(const Strings& words);

}  // namespace gs::framework
