// Changes an ONNX model so that it stays parseable, and mostly stays a graph.
#pragma once

#include <string>

namespace gs::fuzz {

// Now and then false, which leaves the bytes to libFuzzer.
bool MutateModel(std::string& file, unsigned seed);

}  // namespace gs::fuzz
