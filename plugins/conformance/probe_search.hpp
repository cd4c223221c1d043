// Looks for nodes that an operator and its kernel take. A node that gets a new answer is kept, and
// further ones are made by changing those, so the search works its way past one refusal after
// another.
#pragma once

#include <set>

#include "probe_node.hpp"
#include "words.hpp"

namespace gs::conformance {

struct SearchResult {
  size_t taken = 0;  // Nodes that went all the way.

  // The attributes that make a difference, by whether such a node had them.
  std::set<std::string> attributes_tried;
  std::set<std::string> attributes_missed;
};

// `words` are the names that attributes may have. Throws if a node breaks a rule.
SearchResult SearchForNodes(Subject& subject, const Specimen& specimen, const Words& words);

}  // namespace gs::conformance
