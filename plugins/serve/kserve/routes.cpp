#include "kserve/routes.hpp"

#include "gearshift/io/step_output.hpp"
#include "kserve/elements.hpp"
#include "kserve/onnx_model.hpp"

namespace gs::serve {
namespace {

constexpr std::string_view kOnlyVersion = "/versions/1";
constexpr const char* kPlatform = "onnx_onnxv1";

std::string_view ModelNameIn(const Request& request) {
  std::string_view name = request.subject;
  if (name.ends_with(kOnlyVersion)) name.remove_suffix(kOnlyVersion.size());
  return name;
}

OnnxModel& OnnxModelIn(const Request& request, const Catalogue& catalogue) {
  ServedModel& model = catalogue.Find(ModelNameIn(request));
  auto* onnx = dynamic_cast<OnnxModel*>(&model);
  if (onnx == nullptr) {
    throw Refusal(400, StrCat("'", model.name(), "' is a checkpoint, which is served under /v1"));
  }
  return *onnx;
}

Json SizesJson(const gs_port& port) {
  return std::vector<int64_t>(begin(port.shape), end(port.shape));
}

Json PortMetadata(const gs_port& port) {
  return {{"name", port.name}, {"datatype", DatatypeOf(port.type)}, {"shape", SizesJson(port)}};
}

Json PortConfig(const gs_port& port) {
  return {{"name", port.name},
          {"data_type", StrCat("TYPE_", DatatypeOf(port.type))},
          {"dims", SizesJson(port)}};
}

Json PortsJson(const gs_port* const* ports, size_t count, Json (*describe)(const gs_port&)) {
  Json list = Json::array();
  for (const gs_port* port : std::span(ports, count)) list.push_back(describe(*port));
  return list;
}

Json ModelMetadata(const OnnxModel& model) {
  const gs_signature& ports = model.signature();
  return {{"name", model.name()},
          {"versions", Json::array({"1"})},
          {"platform", kPlatform},
          {"inputs", PortsJson(ports.inputs, ports.input_count, PortMetadata)},
          {"outputs", PortsJson(ports.outputs, ports.output_count, PortMetadata)}};
}

// A max_batch_size of 0 says that the dims are whole shapes.
Json ModelConfig(const OnnxModel& model) {
  const gs_signature& ports = model.signature();
  return {{"name", model.name()},
          {"platform", kPlatform},
          {"max_batch_size", 0},
          {"input", PortsJson(ports.inputs, ports.input_count, PortConfig)},
          {"output", PortsJson(ports.outputs, ports.output_count, PortConfig)}};
}

// It needs no key, so it does not tell which names there are.
Response ModelReadiness(const Request& request, const Catalogue& catalogue) {
  for (const auto& model : catalogue.models()) {
    if (model->name() != ModelNameIn(request)) continue;
    const bool is_ready = model->is_ready() && !catalogue.is_draining();
    return JsonResponse({{"name", model->name()}, {"ready", is_ready}}, is_ready ? 200 : 503);
  }
  throw Refusal(404, "there is no such model");
}

Json RepositoryIndex(const Catalogue& catalogue) {
  Json index = Json::array();
  for (const auto& model : catalogue.models()) {
    index.push_back({{"name", model->name()},
                     {"version", "1"},
                     {"state", model->is_ready() ? "READY" : "UNAVAILABLE"}});
  }
  return index;
}

}  // namespace

void AddKserveRoutes(Routes& routes, const Catalogue& catalogue, Host host) {
  const auto describe = [&](const char* method, const char* pattern,
                            const std::function<Json(const Request&)>& answer) {
    const auto handler = [answer](Request& request, const ReplyPtr& reply) {
      reply->Send(JsonResponse(answer(request)));
    };
    routes.Add({method, pattern, PlainError, handler, /*is_quick=*/true});
  };
  const auto infer = [&catalogue](Request& request, const ReplyPtr& reply) {
    OnnxModelIn(request, catalogue).Submit(request, reply);
  };
  const auto ready = [&catalogue](Request& request, const ReplyPtr& reply) {
    reply->Send(ModelReadiness(request, catalogue));
  };
  routes.Add({"POST", "/v2/models/*/infer", PlainError, infer});
  routes.Add({"GET", "/v2/models/*/ready", PlainError, ready, /*is_quick=*/true, /*is_open=*/true});
  describe("GET", "/v2/models/*/config", [&catalogue](const Request& request) {
    return ModelConfig(OnnxModelIn(request, catalogue));
  });
  describe("GET", "/v2/models/*", [&catalogue](const Request& request) {
    return ModelMetadata(OnnxModelIn(request, catalogue));
  });
  describe("POST", "/v2/repository/index",
           [&catalogue](const Request&) { return RepositoryIndex(catalogue); });
  describe("GET", "/v2", [host](const Request&) {
    return Json{{"name", "gearshift"},
                {"version", host.table()->release},
                {"extensions", Json::array({"binary_tensor_data"})}};
  });
}

}  // namespace gs::serve
