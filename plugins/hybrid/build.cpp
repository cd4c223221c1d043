// The parallel build.
#include "build.hpp"

#include <string>
#include <thread>

#include "gearshift/cpp/error.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {

Build::Build(const gs_lowering& lowering, gs_model* model, const gs_graph_info& info,
             const GraphOptions& options, const Warn& warn)
    : added_gears_(info.gear_count) {
  const std::string name = info.signature->name;
  const auto build_gears = [&] {
    const gs_compile_request request{sizeof(request), name.c_str(), info.gear_shapes,
                                     info.gear_count};
    WithContext([&] { gears_.emplace(lowering, Compile(lowering, model, request)); },
                "building the gear graph ", Quoted{name});
  };
  const auto build_dynamic = [&] {
    const std::string own_name = info.gear_count > 0 ? name + "_dynamic" : name;
    const gs_compile_request request{sizeof(request), own_name.c_str(), nullptr, 0};
    WithContext([&] { dynamic_.emplace(lowering, Compile(lowering, model, request)); },
                "building the dynamic graph ", Quoted{own_name});
  };

  if (info.gear_count == 0) {
    build_dynamic();
  } else if (info.has_dynamic == 0) {
    build_gears();
  } else {
    OwnedStatus dynamic_failure;
    // If the gears throw, the thread's destructor joins it.
    std::jthread beside([&] { dynamic_failure.reset(Guard(build_dynamic)); });
    build_gears();
    beside.join();
    Check(dynamic_failure.release());
  }
  if (options.auto_gears && dynamic_) {
    const GearBudget budget{options.auto_gear_count, options.auto_gear_bytes};
    shifter_.emplace(lowering, model, warn, budget, *dynamic_, added_gears_);
  }
}

ExecutorPool* Build::Find(gs_path path) {
  if (path == GS_PATH_GEAR && gears_) return &*gears_;
  if (path == GS_PATH_DYNAMIC && dynamic_) return &*dynamic_;
  return nullptr;
}

}  // namespace gs::hybrid
