// One built model, which runs on NumPy's memory.
#pragma once

#include "interpreter.hpp"

namespace gs::python {

void BindGraph(nb::module_& module);

}  // namespace gs::python
