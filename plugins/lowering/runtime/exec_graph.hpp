// Init, Main and DeInit: graphs of small runtime kernels, shared by all executors of a program.
//
// A runtime kernel is a class. Each executor constructs it once, at load, from references to its
// inputs, so that a run looks nothing up. It has a kName, and may have:
//   void Run();            without it the kernel is plain data, and costs a run nothing
//   void Release();        its guard, named kReleaseName, which follows all of its consumers
//   T& output(size_t i);
#pragma once

#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/value_holder.hpp"

namespace gs::lowering {

struct Feeds;

// One executor's kernels, as far as they have been constructed.
struct Slots {
  Feeds* feeds;
  const ExecGraph* init_graph;
  std::span<void* const> init;
  std::span<void* const> current;

  void* Find(const ValueHolder& holder) const {
    if (!holder) return nullptr;
    if (holder.graph == nullptr) return feeds;
    void* kernel = (holder.graph == init_graph ? init : current)[holder.kernel];
    return holder.select != nullptr ? holder.select(kernel, holder.output) : kernel;
  }
};

using KernelFunction = void (*)(void* kernel);

struct KernelDef {
  const char* name;
  const Node* node;  // The compute node that it serves, if any.
  std::function<void*(const Slots&, std::pmr::memory_resource&)> construct;
  KernelFunction destroy;
  KernelFunction run = nullptr;
  KernelFunction release = nullptr;
  const char* release_name = nullptr;
  std::vector<size_t> after;  // Kernels of the same graph that it reads or must follow.
  bool last_stage = false;
  bool exported = false;  // From Init: Main may read it, and its guard runs in DeInit.
};

struct Step {
  size_t kernel;
  bool is_guard;
};

struct ExecGraph {
  std::vector<KernelDef> kernels;  // Each reads only earlier ones.
  std::vector<Step> steps;

  // Orders the kernels and their guards by the edges. Guards run as early as they can.
  void Schedule();
};

struct LoweredProgram {
  ExecGraph init;
  std::vector<std::unique_ptr<ExecGraph>> mains;

  // The guards of Init's exported kernels, consumers first.
  std::vector<Step> DeInitSteps() const;
};

}  // namespace gs::lowering
