#include "interface.hpp"

#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/cpp/model_source.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/usable_cpus.hpp"
#include "program.hpp"
#include "runtime/executor.hpp"
#include "runtime/launcher.hpp"

struct gs_model {
  std::shared_ptr<gs::lowering::Model> model;
  std::mutex mutex;
  // By their gears. Compiling one anew could need weights that only the model's files still have.
  std::map<std::string, std::weak_ptr<const gs::lowering::Program>> fixed_programs;
};

struct gs_program {
  std::shared_ptr<const gs::lowering::Program> program;
};

struct gs_executor {
  std::shared_ptr<const gs::lowering::Program> program;
  gs::lowering::Executor executor;
  // By the entry and the defaults that are fed.
  std::map<std::pair<size_t, std::vector<size_t>>, gs::lowering::LoadedProgram> feeding;
};

namespace gs::lowering {
namespace {

void CheckSource(const gs_model_source& source) {
  Require(source.path != nullptr || source.content != nullptr,
          "the model has no path and no content");
  if (source.observer != nullptr) RequireStruct(source.observer);
  if (const gs_tracer* tracer = TracerOf(source.observer)) RequireStruct(tracer);
}

// The one default that a manifest cannot state is added here.
OptionList ModelOptions(Host host, gs_options given) {
  OptionList options = CheckedOptions(host, "lowering.compiler@1", given);
  const OptionView view(options);
  if (FindOption(view.get(), "threads").empty()) {
    const size_t threads =
        ThreadsBesideStreams(UsableCpus(), NumberOption<size_t>(view.get(), "streams"));
    options.emplace_back("threads", StrCat(threads));
  }
  return options;
}

gs_status* OpenModel(void* self, const gs_model_source* source, gs_options options,
                     gs_model** out) {
  return Guard([&] {
    const TakenSource taken = TakeSource(source);
    CheckSource(taken.source);
    const Host host = Host::FromSelf(self);
    const OptionList checked = ModelOptions(host, options);
    // The caller's memory is released after the model, whichever handle goes last.
    const auto end = [lease = taken.lease](const Model* model) { delete model; };
    *out = new gs_model{{new Model(host, taken.source, OptionView(checked).get()), end}};
  });
}

std::shared_ptr<const Program> ProgramFor(gs_model& model, GearSet gears, bool uses_cache) {
  if (!model.model->has_fixed_programs())
    return std::make_shared<Program>(model.model, gears, uses_cache);
  const std::string key = StrCat(gears);
  std::unique_lock lock(model.mutex);
  if (auto earlier = model.fixed_programs[key].lock()) return earlier;
  lock.unlock();
  auto program = std::make_shared<const Program>(model.model, gears, uses_cache);
  lock.lock();
  std::erase_if(model.fixed_programs, [](const auto& each) { return each.second.expired(); });
  model.fixed_programs[key] = program;
  return program;
}

gs_status* CompileProgram(gs_model* model, const gs_compile_request* request, gs_program** out) {
  return Guard([&] {
    const bool uses_cache = (ReadStruct(request).flags & GS_COMPILE_UNCACHED) == 0;
    const std::span shapes(request->gear_shapes,
                           request->gear_count * model->model->signature().input_count);
    const auto compile = [&] {
      return ProgramFor(*model, {shapes, request->gear_count}, uses_cache);
    };
    *out = new gs_program{WithContext(compile, request->name != nullptr ? request->name : "model")};
  });
}

gs_status* LoadExecutor(const gs_program* program, gs_executor** out) {
  return Guard([&] {
    const Program& compiled = *program->program;
    std::unique_ptr<gs_executor> loaded(new gs_executor{
        program->program,
        Executor(compiled.lowered(), compiled.model().target().devices(),
                 compiled.model().caller_memory().load_allocators(), &compiled.late())});
    compiled.FinishLoad();
    *out = loaded.release();
  });
}

std::span<gs_output_buffer> CheckedBuffers(const gs_run_memory& memory, size_t expected) {
  if (memory.output_count == 0) return {};
  Require(memory.outputs != nullptr, "the array of output buffers is null");
  Require(memory.output_count == expected, "the model has ", expected, " outputs, but there are ",
          memory.output_count, " buffers");
  return {memory.outputs, memory.output_count};
}

// `given` has a tensor for each input, and then one for each default.
void RunWithDefaults(gs_executor& loaded, size_t entry, std::span<const gs_tensor> given,
                     gs_output_allocator outputs, const gs_run_memory& memory) {
  const Program& program = *loaded.program;
  const size_t required = program.model().signature().input_count;
  std::vector<gs_tensor> inputs(given.begin(), given.begin() + static_cast<ptrdiff_t>(required));
  std::vector<size_t> fed;
  for (size_t i = required; i < given.size(); ++i) {
    if (given[i].type == 0) continue;
    fed.push_back(i - required);
    inputs.push_back(given[i]);
  }
  Executor& executor = loaded.executor;
  const gs_allocators allocators = CheckedAllocators(memory.allocators);
  if (fed.empty()) return executor.Run(entry, inputs, outputs, memory, allocators);
  auto feeding = loaded.feeding.find({entry, fed});
  if (feeding == loaded.feeding.end()) {
    const DelayForks delay;
    const LoweredProgram& lowered = program.late().ForDefaults(*program.entries()[entry], fed);
    feeding = loaded.feeding.try_emplace({entry, fed}, lowered, executor.feeds()).first;
  }
  executor.Run(feeding->second.main(0), inputs, outputs, memory, allocators);
}

gs_status* RunEntry(gs_executor* executor, size_t entry, const gs_tensor* inputs,
                    size_t input_count, gs_output_allocator outputs, const gs_run_memory* given) {
  return Guard([&] {
    const Program& program = *executor->program;
    const size_t expected = program.model().signature().input_count;
    Require(entry < program.entries().size(), "there is no entry ", entry);
    Require(input_count == expected ||
                input_count == expected + program.model().signature().default_count,
            "the model takes ", expected, " inputs, not ", input_count);
    const gs_run_memory memory = given != nullptr ? ReadStruct(given) : gs_run_memory{};
    const auto buffers = CheckedBuffers(memory, program.model().signature().output_count);
    Require(outputs.allocate != nullptr || !buffers.empty(), "the output allocator is null");
    const gs_observer* observer = program.model().target().observer();
    TraceRun(observer, program.entries()[entry]->name(), {inputs, expected}, [&] {
      if (input_count > expected) [[unlikely]] {
        return RunWithDefaults(*executor, entry, {inputs, input_count}, outputs, memory);
      }
      executor->executor.Run(entry, {inputs, input_count}, outputs, memory,
                             CheckedAllocators(memory.allocators));
    });
  });
}

void ReadStatistics(const gs_executor* executor, gs_executor_statistics* out) {
  gs_executor_statistics statistics = executor->executor.statistics();
  statistics.weight_bytes = executor->program->model().resources().resident_bytes();
  const LoweredSizes& sizes = executor->program->sizes();
  statistics.fixed_device_bytes = sizes.workspace_bytes - sizes.accelerator_workspace_bytes;
  statistics.fixed_accelerator_bytes = sizes.accelerator_workspace_bytes;
  WriteStruct(statistics, out);
}

gs_status* ReadNote(gs_model* model, gs_text_sink out) {
  return Guard([&] {
    if (CompileCache* cache = model->model->cache()) Write(out, cache->FindNote());
  });
}

gs_status* WriteNote(gs_model* model, const char* text, size_t bytes) {
  return Guard([&] {
    if (CompileCache* cache = model->model->cache()) cache->StoreNote({text, bytes});
  });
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
    .run =
        [](gs_executor* executor, size_t entry, const gs_tensor* inputs, size_t input_count,
           gs_output_allocator outputs) {
          return RunEntry(executor, entry, inputs, input_count, outputs, nullptr);
        },
    .statistics = ReadStatistics,
    .trim = [](gs_executor* executor) { executor->executor.Trim(); },
    .cache_outcome = [](const gs_program* program) { return program->program->cache_outcome(); },
    .weight_size = [](const gs_model* model) { return model->model->resources().buffer_need(); },
    .run_in = RunEntry,
    .state_count = [](const gs_model* model) { return model->model->state_count(); },
    .program_bytes = [](const gs_program* program) { return program->program->EstimatedBytes(); },
    .read_note = ReadNote,
    .write_note = WriteNote,
};

}  // namespace gs::lowering
