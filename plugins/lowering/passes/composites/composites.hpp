// Operators that only spell several others as one. They have no kernel: written out while shapes
// are inferred, they get every fusion and every backend that their parts have.
#pragma once

#include "passes/expansion.hpp"

namespace gs::lowering {

bool IsComposite(std::string_view domain, std::string_view op);

// For a node that its definition has accepted. False if it stays as it is.
bool ExpandComposite(const Expansion& expansion, const Node& node);

}  // namespace gs::lowering
