// gearshift._native: the thin layer between the Python package and the C API.
#include "device.hpp"
#include "graph.hpp"
#include "host.hpp"
#include "interpreter.hpp"
#include "text.hpp"

NB_MODULE(_native, module) {
  gs::python::JoinInterpreter();
  module.attr("RELEASE") = GEARSHIFT_RELEASE;
  gs::python::BindHost(module);
  gs::python::BindDevice(module);
  gs::python::BindGraph(module);
  gs::python::BindText(module);
}
