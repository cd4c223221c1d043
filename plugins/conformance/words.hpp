// An operator does not declare its attributes, but their names are among its plugin's strings.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gs::conformance {

using Words = std::vector<std::string>;

// The runs of letters, digits and underscores that could be a name.
Words WordsIn(std::string_view text);

// Those in the constants of the library that holds this function, each once.
Words WordsOfLibrary(const void* function);

}  // namespace gs::conformance
