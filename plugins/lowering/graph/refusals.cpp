#include "graph/refusals.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::lowering {

void Refusals::Add(const std::string& problem, const std::string& place) {
  Places& places = problems_[problem];
  if (places.count++ == 0) places.first = place;
}

bool Refusals::Attempt(const Node& node, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.code() != GS_UNSUPPORTED) Fail(error.code(), node, ": ", error.what());
    Add(StrCat(node.QualifiedOp(), ": ", error.what()), node.name);
    return false;
  }
}

void Refusals::ThrowIfAny() const {
  if (empty()) return;
  std::string message = "the model needs what is not supported:";
  for (const auto& [problem, places] : problems_) {
    message += StrCat("\n  ", problem, " (at '", places.first, "'");
    message += places.count > 1 ? StrCat(" and ", places.count - 1, " more)") : ")";
  }
  Fail(GS_UNSUPPORTED, message);
}

}  // namespace gs::lowering
