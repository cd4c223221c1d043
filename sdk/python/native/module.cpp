// gearshift._native: the thin layer between the Python package and the C API.
#include "gearshift/cpp/usable_cpus.hpp"
#include "graph.hpp"
#include "host.hpp"
#include "interpreter.hpp"

NB_MODULE(_native, module) {
  gs::python::JoinInterpreter();
  module.attr("RELEASE") = GEARSHIFT_RELEASE;
  module.def("usable_cpus", gs::UsableCpus);
  gs::python::BindHost(module);
  gs::python::BindGraph(module);
}
