#include "device/programs.hpp"

#include <utility>

#include "device/kernel_text.hpp"
#include "gearshift/cpp/parallel_for.hpp"
#include "gearshift/cpp/usable_cpus.hpp"

namespace gs::gpu {

Program::Program(const Recipe& recipe, std::string macros)
    : file_(recipe.file),
      kernel_(recipe.kernel),
      macros_(std::move(macros)),
      group_size_(recipe.group_size),
      dynamic_local_bytes_(recipe.dynamic_local_bytes) {}

void AppendTo(std::string& text, const Program& program) {
  text += StrCat("kernel ", program.kernel_, " of ", program.file_);
}

Program* Programs::Find(const Recipe& recipe) {
  std::string macros =
      StrCat("#define CUDA ", info_.limits.cuda_capability, "\n#define GROUP_SIZE ",
             recipe.group_size, "\n#define MIN_GROUPS_PER_UNIT ", recipe.min_groups_per_unit, '\n');
  for (const Constant& constant : recipe.constants) {
    macros += StrCat("#define ", constant.name, ' ', constant.value, '\n');
  }
  std::string key =
      StrCat(recipe.file, ' ', recipe.kernel, ' ', recipe.dynamic_local_bytes, macros);
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = by_recipe_.try_emplace(std::move(key), recipe, std::move(macros));
  if (is_new) untried_.push_back(&entry->second);
  return &entry->second;
}

// NVRTC works on many threads at once, so all that a model's gears have asked for is built side by
// side. OpenCL's compilers mostly take turns, so there nothing is built that may never run.
void Programs::BuildWithOthers(Program& wanted, const BinaryCache& cache) {
  const std::lock_guard turn(building_);
  std::vector<Program*> batch;
  if (info_.limits.is_cuda()) {
    const std::lock_guard lock(mutex_);
    batch = std::exchange(untried_, {});
  }
  std::erase(batch, &wanted);
  batch.push_back(&wanted);
  ParallelFor(batch.size(), UsableCpus(), [&](size_t i) {
    OwnedStatus failure(Guard([&] { WithContext([&] { Build(*batch[i], cache); }, *batch[i]); }));
    if (batch[i] == &wanted) Check(failure.release());  // The others fail when they are wanted.
  });
}

void Programs::Build(Program& program, const BinaryCache& cache) {
  if (program.is_built_) return;
  KernelText text = TextOfKernel(program.file_, program.kernel_, info_.limits.is_cuda());
  const FunctionSource source{program.macros_ + text.source, program.kernel_, program.group_size_,
                              program.dynamic_local_bytes_};
  const std::string key = StrCat(info_.name, '\n', info_.driver, '\n', source.text);
  if (const std::optional<std::string> binary = cache.Read(key)) {
    // A driver may refuse what an earlier one made.
    gs_status_free(Guard([&] { program.function_ = driver_.Load(source, *binary); }));
  }
  if (!program.function_) {
    std::string binary;
    program.function_ = driver_.Build(source, cache.is_on() ? &binary : nullptr);
    if (!binary.empty()) cache.Write(key, binary);
  }
  program.parameters_ = std::move(text.parameters);
  program.is_built_.store(true, std::memory_order_release);
}

}  // namespace gs::gpu
