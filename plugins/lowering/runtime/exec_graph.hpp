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

// One executor's kernels of one graph, as far as they have been constructed.
struct Slots {
  Feeds* feeds;
  const ExecGraph* graph = nullptr;
  std::span<void* const> kernels;
  const Slots* outer = nullptr;  // Those of the graph around a body, and Init's for a Main.

  void* Find(const ValueHolder& holder) const {
    if (!holder) return nullptr;
    if (holder.graph == nullptr) return feeds;
    if (holder.graph != graph) return outer->Find(holder);
    void* kernel = kernels[holder.kernel];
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

  // Of a body: the graph around it, and the values of outer graphs that pass through to it.
  const ExecGraph* outer = nullptr;
  std::vector<ValueHolder> captures;

  // Orders the kernels and their guards by the edges. Guards run as early as they can.
  void Schedule();
};

struct LoweredProgram {
  ExecGraph init;
  std::vector<std::unique_ptr<ExecGraph>> mains;
  std::vector<std::unique_ptr<ExecGraph>> bodies;

  // The guards of Init's exported kernels, consumers first.
  std::vector<Step> DeInitSteps() const;
};

}  // namespace gs::lowering
