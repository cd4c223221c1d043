// Jinja, as transformers sets it up for chat templates.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <string_view>

#include "jinja/budget.hpp"
#include "jinja/syntax.hpp"

namespace gs::jinja {

using Variables = std::map<std::string, Value, std::less<>>;

class Template {
 public:
  explicit Template(std::string_view source) : body_(Parse(source)) {}

  // A failure names its line. Any number of threads may render at once.
  MarkedText Render(const Variables& variables, std::time_t now, const Budget& budget) const;

 private:
  Block body_;
};

}  // namespace gs::jinja
