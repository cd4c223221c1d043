// The instrumented lowering.compiler, behind its C table, on the release build's CPU backend.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "fuzz/quiet_host.hpp"
#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "interface.hpp"

namespace gs::fuzz {

template <typename Object>
using Handle = std::unique_ptr<Object, void (*)(Object*)>;

// Sizes and counts at which arithmetic goes wrong.
inline constexpr int64_t kEdgeNumbers[] = {0,
                                           1,
                                           -1,
                                           2,
                                           -2,
                                           3,
                                           4,
                                           7,
                                           8,
                                           9,
                                           16,
                                           32,
                                           33,
                                           64,
                                           255,
                                           4096,
                                           65536,
                                           INT32_MAX,
                                           INT32_MIN,
                                           int64_t{1} << 31,
                                           int64_t{1} << 32,
                                           int64_t{1} << 44,
                                           int64_t{1} << 62,
                                           INT64_MAX,
                                           INT64_MIN};

inline Handle<gs_model> OpenModel(const gs_model_source& source, OptionList options) {
  options.insert(options.end(), {{"threads", "1"}, {"memory_limit_bytes", "16777216"}});
  gs_model* model = nullptr;
  Check(lowering::kInterface.open_model(const_cast<gs_host*>(QuietHost()), &source,
                                        OptionView(options).get(), &model));
  return {model, lowering::kInterface.close_model};
}

// A shape for each input, in which every open size is `size`.
inline std::vector<gs_shape> ShapesWith(int64_t size, const Handle<gs_model>& model) {
  const gs_signature& signature = *lowering::kInterface.signature(model.get());
  std::vector<gs_shape> shapes(signature.input_count);
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (const int64_t declared : signature.inputs[i]->shape) {
      Append(shapes[i], declared < 0 ? size : declared);
    }
  }
  return shapes;
}

// With no gear, for any shapes.
inline Handle<gs_program> Compile(const Handle<gs_model>& model, std::span<const gs_shape> gear) {
  const gs_compile_request request{sizeof(request), "fuzz", gear.data(), gear.empty() ? 0U : 1U};
  gs_program* program = nullptr;
  Check(lowering::kInterface.compile(model.get(), &request, &program));
  return {program, lowering::kInterface.destroy_program};
}

inline Handle<gs_executor> Load(const Handle<gs_program>& program) {
  gs_executor* executor = nullptr;
  Check(lowering::kInterface.load(program.get(), &executor));
  return {executor, lowering::kInterface.unload};
}

}  // namespace gs::fuzz
