// Reads the attributes activations, activation_alpha and activation_beta.
#pragma once

#include <strings.h>

#include "gearshift/ops/attributes.hpp"
#include "gearshift/ops/recurrent/gate_function.hpp"

namespace gs::ops {

// Each function takes the next alpha and the next beta, if it has such a parameter.
class GateFunctionReader {
 public:
  explicit GateFunctionReader(Attributes given)
      : names_(given.Strings("activations")),
        alphas_(given.Floats("activation_alpha")),
        betas_(given.Floats("activation_beta")) {}

  size_t count() const { return names_.size(); }

  GateFunction Read(size_t index) {
    using Kind = GateFunction::Kind;
    // Exporters write the names in either case.
    const auto is = [&](const char* name) { return strcasecmp(names_[index], name) == 0; };
    if (is("Sigmoid")) return {Kind::kSigmoid};
    if (is("Tanh")) return {Kind::kTanh};
    if (is("Relu")) return {Kind::kRelu};
    if (is("Affine")) return {Kind::kAffine, Next(alphas_, 1), Next(betas_, 0)};
    if (is("LeakyRelu")) return {Kind::kLeakyRelu, Next(alphas_, 0.01F)};
    if (is("ThresholdedRelu")) return {Kind::kThresholdedRelu, Next(alphas_, 1)};
    if (is("ScaledTanh")) return {Kind::kScaledTanh, Next(alphas_, 1), Next(betas_, 1)};
    if (is("HardSigmoid")) return {Kind::kHardSigmoid, Next(alphas_, 0.2F), Next(betas_, 0.5F)};
    if (is("Elu")) return {Kind::kElu, Next(alphas_, 1)};
    if (is("Softsign")) return {Kind::kSoftsign};
    RequireSupport(is("Softplus"), "the activation '", names_[index], "' is not supported");
    return {Kind::kSoftplus};
  }

 private:
  static float Next(std::span<const float>& values, float fallback) {
    if (values.empty()) return fallback;
    const float value = values.front();
    values = values.subspan(1);
    return value;
  }

  std::span<const char* const> names_;
  std::span<const float> alphas_;
  std::span<const float> betas_;
};

}  // namespace gs::ops
