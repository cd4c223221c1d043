// A text engine that Python's threads share.
#pragma once

#include "interpreter.hpp"

namespace gs::python {

void BindText(nb::module_& module);

}  // namespace gs::python
