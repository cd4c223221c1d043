// Collects all that a model needs and Gearshift lacks, so that one error can list it.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "graph/graph.hpp"

namespace gs::lowering {

class Refusals {
 public:
  // Places that share a problem are listed once, with their count.
  void Add(const std::string& problem, const std::string& place);

  // False if work throws UNSUPPORTED, which is noted. Other errors leave with the node's name.
  bool Attempt(const Node& node, const std::function<void()>& work);

  bool empty() const { return problems_.empty(); }
  void ThrowIfAny() const;

 private:
  struct Places {
    std::string first;
    size_t count = 0;
  };
  std::map<std::string, Places> problems_;
};

}  // namespace gs::lowering
