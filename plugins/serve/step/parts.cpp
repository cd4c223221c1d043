#include "step/parts.hpp"

#include "kserve/onnx_model.hpp"
#include "kserve/routes.hpp"
#include "metrics/monitoring.hpp"
#include "page/routes.hpp"

namespace gs::serve {

void AddModels(const StepCall& call, Catalogue& catalogue) {
  for (const ModelSettings& settings : ReadModelSettings(call)) {
    RequireSupport(settings.is_onnx, settings.path, " is not an ONNX file");
    catalogue.Add(std::make_unique<OnnxModel>(call.host(), settings, catalogue.registry()));
  }
}

Routes RoutesOf(const StepCall& call, Catalogue& catalogue) {
  Routes routes;
  AddMonitoringRoutes(routes, catalogue);
  AddKserveRoutes(routes, catalogue, call.host());
  AddPageRoutes(routes, catalogue);
  return routes;
}

}  // namespace gs::serve
