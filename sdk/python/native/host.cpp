// A host that Python owns, with the steps, the pipelines and the planner that it reaches.
#include "host.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gearshift/planner.h"

namespace gs::python {
namespace {

using Loads = nb::ndarray<const double, nb::ndim<3>, nb::c_contig, nb::device::cpu>;
using Slots = nb::ndarray<int32_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

std::vector<const char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  return pointers;
}

// Work that fails may have a result too, so this gives (result, code, message). Code 0 is success.
template <std::invocable<gs_text_sink> Work>
nb::tuple OutcomeOf(const Work& work) {
  std::string result;
  OwnedStatus status;
  {
    const WithoutGil unlocked;
    status.reset(work(SinkInto(result)));
  }
  return nb::make_tuple(Text(result), status ? status->code : 0,
                        Text(status ? status->message : ""));
}

// on_text is None, or takes a str and raises nothing. It outlives the sink.
gs_text_sink SinkOf(nb::handle on_text) {
  if (on_text.is_none()) return {};
  return {on_text.ptr(), [](void* callable, const char* text, size_t bytes) noexcept {
            const nb::gil_scoped_acquire locked;
            const nb::handle receiver = static_cast<PyObject*>(callable);
            try {
              receiver(Text({text, bytes}));
            } catch (nb::python_error& error) {
              error.discard_as_unraisable(receiver);
            }
          }};
}

nb::tuple RunStep(const OwnedHost& host, const char* step, const char* options_json,
                  nb::handle on_text) {
  const gs_text_sink stream = SinkOf(on_text);
  const gs_host* table = host.table().get();
  return OutcomeOf([&](gs_text_sink result) {
    return gs_host_run_step(table, step, options_json, stream, result);
  });
}

nb::tuple RunPipeline(const OwnedHost& host, const std::string& path,
                      const std::vector<std::string>& assignments, bool check_only,
                      nb::handle on_text) {
  const std::vector<const char*> pointers = Pointers(assignments);
  gs_pipeline_request request{sizeof(request), path.c_str(), pointers.data(), pointers.size()};
  request.stream = SinkOf(on_text);
  if (check_only) request.flags = GS_PIPELINE_CHECK_ONLY;
  return OutcomeOf([&](gs_text_sink result) {
    return gs_host_run_pipeline(host.table().get(), &request, result);
  });
}

// loads is [windows, layers, experts]. out is [layers, ranks, slots], and may hold the current
// placement.
void Plan(const OwnedHost& host, const Loads& loads, size_t nodes, size_t groups,
          gs_dispatch_rule dispatch, gs_plan_effort effort, std::optional<size_t> max_moves,
          bool has_current, const Slots& out) {
  Require(out.shape(0) == loads.shape(1), "the plan and the load differ in their layers");
  const gs_expert_loads view{sizeof(view), loads.shape(0), loads.shape(1), loads.shape(2),
                             loads.data()};
  const gs_placement current{sizeof(current), out.shape(0), out.shape(1), out.shape(2), out.data()};
  const gs_plan_request request{.struct_size = sizeof(request),
                                .loads = &view,
                                .rank_count = out.shape(1),
                                .slots_per_rank = out.shape(2),
                                .node_count = nodes,
                                .group_count = groups,
                                .current = has_current ? &current : nullptr,
                                .max_moves = max_moves.value_or(0),
                                .has_move_budget = max_moves.has_value(),
                                .effort = effort,
                                .dispatch = dispatch,
                                .loads_are_windows = 1};
  const WithoutGil unlocked;
  const auto planner =
      Host(host.table().get()).Acquire<gs_planner>("hotspot.planner", "1", GS_PLANNER_ID);
  Check(planner->plan(planner.self, &request, out.data(), nullptr));
}

}  // namespace

OwnedHost::OwnedHost(const std::vector<std::string>& plugin_folders,
                     const std::vector<std::string>& pins, const std::string& lock_path,
                     int32_t verbosity) {
  const std::vector<const char*> folders = Pointers(plugin_folders);
  const std::vector<const char*> pinned = Pointers(pins);
  const gs_host_options options{.struct_size = sizeof(options),
                                .plugin_folders = folders.data(),
                                .plugin_folder_count = folders.size(),
                                .verbosity = verbosity,
                                .pins = pinned.data(),
                                .pin_count = pinned.size(),
                                .lock_path = lock_path.empty() ? nullptr : lock_path.c_str()};
  const gs_host* host = nullptr;
  Check(gs_host_create(&options, &host));
  table_.reset(host, gs_host_destroy);
}

void BindHost(nb::module_& module) {
  nb::class_<OwnedHost>(module, "Host")
      .def(nb::init<const std::vector<std::string>&, const std::vector<std::string>&,
                    const std::string&, int32_t>())
      .def("run_step", RunStep, nb::arg(), nb::arg(), nb::arg().none())
      .def("run_pipeline", RunPipeline, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("plan", Plan, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("cancel", [](const OwnedHost& host) { gs_host_set_cancelled(host.table().get(), 1); });
}

}  // namespace gs::python
