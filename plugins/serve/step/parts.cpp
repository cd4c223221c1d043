#include "step/parts.hpp"

#include "kserve/onnx_model.hpp"
#include "kserve/routes.hpp"
#include "metrics/monitoring.hpp"
#include "openai/routes.hpp"
#include "openai/text_model.hpp"
#include "page/routes.hpp"

namespace gs::serve {

void AddModels(const StepCall& call, Catalogue& catalogue) {
  for (const ModelSettings& settings : ReadModelSettings(call)) {
    if (settings.is_onnx) {
      catalogue.Add(std::make_unique<OnnxModel>(call.host(), settings, catalogue.registry()));
    } else {
      catalogue.Add(std::make_unique<TextModel>(call.host(), settings, catalogue.registry()));
    }
  }
}

Routes RoutesOf(const StepCall& call, Catalogue& catalogue) {
  Routes routes;
  AddMonitoringRoutes(routes, catalogue);
  AddOpenAiRoutes(routes, catalogue);
  AddKserveRoutes(routes, catalogue, call.host());
  AddPageRoutes(routes, catalogue);
  return routes;
}

}  // namespace gs::serve
