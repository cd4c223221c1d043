// Loads a lowered program, and runs it with a flat loop.
#pragma once

#include <deque>
#include <memory_resource>
#include <span>
#include <vector>

#include "runtime/exec_graph.hpp"
#include "runtime/feeds.hpp"
#include "runtime/surplus_watch.hpp"

namespace gs::lowering {

// One executor's copy of one graph.
class GraphInstance {
 public:
  GraphInstance(const ExecGraph& graph, const Slots& outer);
  GraphInstance(const GraphInstance&) = delete;
  GraphInstance& operator=(const GraphInstance&) = delete;

  Slots slots() const { return {&feeds_, &graph_, kernels_.objects}; }

  // After a failure it drains the streams, and runs the guards of exactly the kernels that had run.
  void Run();

  void RunGuards(std::span<const Step> steps);

 private:
  struct Record {
    KernelFunction function;
    void* kernel;
  };

  // Destroys the kernels, also when the construction of a later one throws.
  struct Kernels {
    const ExecGraph& graph;
    std::vector<void*> objects;
    ~Kernels();
  };

  void Unwind(size_t failed_step);

  const ExecGraph& graph_;
  Feeds& feeds_;
  std::pmr::monotonic_buffer_resource arena_;  // Neighbours in a run are neighbours in memory.
  Kernels kernels_;
  std::vector<Record> records_;
};

// One executor's copy of a program.
class LoadedProgram {
 public:
  // Runs Init.
  LoadedProgram(const LoweredProgram& program, Feeds& feeds);
  // Runs DeInit.
  ~LoadedProgram();
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;

  GraphInstance& main(size_t entry) { return mains_[entry]; }

 private:
  Feeds& feeds_;
  GraphInstance init_;
  std::deque<GraphInstance> mains_;
  std::vector<Step> deinit_;
};

// Serves one run at a time. It borrows the programs, the devices and the compiler.
class Executor {
 public:
  Executor(const LoweredProgram& program, const Devices& devices,
           const gs_allocators& allocators = {}, LateCompiler* late_compiler = nullptr);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // given has been checked, and is of our size.
  void Run(size_t entry, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory& given = {}, const gs_allocators& allocators = {}) {
    Run(own_.main(entry), inputs, outputs, given, allocators);
  }
  void Run(GraphInstance& main, std::span<const gs_tensor> inputs, gs_output_allocator outputs,
           const gs_run_memory& given, const gs_allocators& allocators);

  // For loading other programs into it, which must end before it does.
  Feeds& feeds() { return feeds_; }

  void Trim();
  gs_executor_statistics statistics() const;

 private:
  std::unique_lock<std::timed_mutex> WaitForTurn();
  void EndRun(uint64_t earlier_peak_bytes);

  Feeds feeds_;
  LoadedProgram own_;
  SurplusWatch surplus_;
};

}  // namespace gs::lowering
