#include "interface.hpp"

#include <cstring>

#include "program.hpp"
#include "runtime/executor.hpp"

struct gs_model {
  std::shared_ptr<gs::lowering::Model> model;
};

struct gs_program {
  std::shared_ptr<const gs::lowering::Program> program;
};

struct gs_executor {
  std::shared_ptr<const gs::lowering::Program> program;
  gs::lowering::Executor executor;
};

namespace gs::lowering {
namespace {

// Members that the caller did not know of become zero.
gs_model_source CheckedSource(const gs_model_source* given) {
  gs_model_source source{};
  if (given != nullptr) std::memcpy(&source, given, std::min(given->struct_size, sizeof(source)));
  Require(source.path != nullptr, "the model has no path");
  const gs_observer* observer = source.observer;
  Require(
      observer == nullptr || (GS_HAS(gs_observer, observer, routed) && observer->routed != nullptr),
      "the observer is incomplete");
  return source;
}

gs_status* OpenModel(void* self, const gs_model_source* source, gs_options options,
                     gs_model** out) {
  return Guard([&] {
    *out =
        new gs_model{std::make_shared<Model>(Host::FromSelf(self), CheckedSource(source), options)};
  });
}

gs_status* CompileProgram(gs_model* model, const gs_compile_request* request, gs_program** out) {
  return Guard([&] {
    Require(request != nullptr && GS_HAS(gs_compile_request, request, gear_count),
            "the compile request is too short");
    const std::span shapes(request->gear_shapes,
                           request->gear_count * model->model->graph().inputs.size());
    const auto compile = [&] {
      return std::make_shared<Program>(model->model, shapes, request->gear_count);
    };
    *out = new gs_program{WithContext(compile, request->name != nullptr ? request->name : "model")};
  });
}

gs_status* LoadExecutor(const gs_program* program, gs_executor** out) {
  return Guard([&] {
    const Program& compiled = *program->program;
    *out = new gs_executor{program->program,
                           Executor(compiled.lowered(), compiled.model().target().devices())};
  });
}

gs_status* RunEntry(gs_executor* executor, size_t entry, const gs_tensor* inputs,
                    size_t input_count, gs_output_allocator outputs) {
  return Guard([&] {
    const Program& program = *executor->program;
    const size_t expected = program.model().graph().inputs.size();
    Require(entry < program.entries().size(), "there is no entry ", entry);
    Require(input_count == expected, "the model takes ", expected, " inputs, not ", input_count);
    Require(outputs.allocate != nullptr, "the output allocator is null");
    executor->executor.Run(entry, {inputs, input_count}, outputs);
  });
}

void ReadStatistics(const gs_executor* executor, gs_executor_statistics* out) {
  gs_executor_statistics statistics = executor->executor.statistics();
  statistics.struct_size = out->struct_size;
  statistics.weight_bytes = executor->program->model().resources().resident_bytes();
  std::memcpy(out, &statistics, std::min(out->struct_size, sizeof(statistics)));
}

}  // namespace

const gs_lowering kInterface = {
    .struct_size = sizeof(gs_lowering),
    .open_model = OpenModel,
    .close_model = [](gs_model* model) { delete model; },
    .signature = [](const gs_model* model) { return &model->model->signature(); },
    .compile = CompileProgram,
    .destroy_program = [](gs_program* program) { delete program; },
    .describe =
        [](const gs_program* program, gs_text_sink out) {
          return Guard([&] { Write(out, Describe(*program->program)); });
        },
    .load = LoadExecutor,
    .unload = [](gs_executor* executor) { delete executor; },
    .run = RunEntry,
    .statistics = ReadStatistics,
    .trim = [](gs_executor* executor) { executor->executor.Trim(); },
};

}  // namespace gs::lowering
