#include "gearshift/io/step_output.hpp"
#include "kserve/elements.hpp"
#include "kserve/inference.hpp"

namespace gs::serve {

// The elements are written as text, since a tree of them would take many times their memory.
Response InferenceResponse(const std::string& model, const gs_signature& signature,
                           const Inference& inference, std::span<const gs_tensor> outputs) {
  Response response;
  std::string& body = response.body;
  body = StrCat(R"({"model_name":)", JsonText(model), R"(,"model_version":"1",)");
  if (inference.id) body += StrCat(R"("id":)", JsonText(*inference.id), ',');
  body += R"("outputs":[)";
  std::vector<std::string_view> binaries;
  for (const auto& [index, is_binary] : inference.outputs) {
    const gs_tensor& tensor = outputs[index];
    body += StrCat(body.back() == '[' ? "" : ",", R"({"name":)",
                   JsonText(signature.outputs[index]->name), R"(,"datatype":")",
                   DatatypeOf(tensor.type), R"(","shape":)", tensor.shape);
    if (is_binary) {
      binaries.emplace_back(Data<const char>(tensor), ByteSize(tensor));
      body += StrCat(R"(,"parameters":{"binary_data_size":)", binaries.back().size(), '}');
    } else {
      body += R"(,"data":)";
      AppendElements(body, tensor);
    }
    body += '}';
  }
  body += "]}";

  if (binaries.empty()) return response;
  response.content_type = "application/octet-stream";
  response.headers = {{"Inference-Header-Content-Length", StrCat(body.size())}};
  for (const std::string_view bytes : binaries) body += bytes;
  return response;
}

}  // namespace gs::serve
