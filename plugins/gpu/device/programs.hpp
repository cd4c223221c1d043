// A device's programs: each kernel with each set of constants that has been asked for.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "device/binary_cache.hpp"
#include "device/driver.hpp"
#include "device/recipe.hpp"

namespace gs::gpu {

class Program {
 public:
  Program(const Recipe& recipe, std::string macros);

  // Writes: kernel Name of file.cl
  friend void AppendTo(std::string& text, const Program& program);

  // These two are there once it is built.
  const Function& function() const { return *function_; }
  std::span<const Parameter> parameters() const { return parameters_; }

 private:
  friend class Programs;

  std::string file_;
  std::string kernel_;
  std::string macros_;
  size_t group_size_;
  size_t dynamic_local_bytes_;

  std::atomic<bool> is_built_ = false;
  std::unique_ptr<Function> function_;
  std::vector<Parameter> parameters_;
};

// For any thread.
class Programs {
 public:
  Programs(Driver& driver, const DeviceInfo& info) : driver_(driver), info_(info) {}

  Program* Find(const Recipe& recipe);

  void EnsureBuilt(Program& program, const BinaryCache& cache) {
    if (!program.is_built_.load(std::memory_order_acquire)) BuildWithOthers(program, cache);
  }

 private:
  void BuildWithOthers(Program& wanted, const BinaryCache& cache);
  void Build(Program& program, const BinaryCache& cache);

  Driver& driver_;
  const DeviceInfo& info_;
  std::mutex mutex_;  // For the next two.
  std::unordered_map<std::string, Program> by_recipe_;
  std::vector<Program*> untried_;
  std::mutex building_;
};

}  // namespace gs::gpu
