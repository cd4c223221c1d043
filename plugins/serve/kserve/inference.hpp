// A request for inference and its reply, with JSON and binary tensors.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gearshift/io/host_tensor.hpp"
#include "gearshift/model.h"
#include "http/reply.hpp"

namespace gs::serve {

struct Inference {
  struct Output {
    size_t index;  // In the signature.
    bool is_binary;
  };

  std::optional<std::string> id;
  std::vector<HostTensor> inputs;  // In the signature's order.
  std::vector<Output> outputs;
};

// Each input has the model's type and shape, and just the elements for that. Throws otherwise.
Inference ReadInference(const Request& request, const gs_signature& signature);

// Takes all of the model's outputs.
Response InferenceResponse(const std::string& model, const gs_signature& signature,
                           const Inference& inference, std::span<const gs_tensor> outputs);

}  // namespace gs::serve
