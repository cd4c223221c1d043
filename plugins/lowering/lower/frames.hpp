// The stack of graphs under construction. Kernels are emitted into the topmost frame.
#pragma once

#include <functional>
#include <new>
#include <vector>

#include "runtime/executor.hpp"

namespace gs::lowering {

// As an argument to Emit, it gives the kernel an instance of the body to run.
struct BodyGraph {
  const ExecGraph* graph;
};

// How each kind of argument to Emit reaches the kernel's constructor. Holders become references to
// their values. Anything else is copied now; std::cref borrows data that outlives the executors.
namespace argument {

template <typename T>
T Resolve(const Slots&, const T& constant) {
  return constant;
}

template <typename T>
T& Resolve(const Slots& slots, const Holder<T>& holder) {
  return *static_cast<T*>(slots.Find(holder));
}

template <typename T>
std::vector<T*> Resolve(const Slots& slots, const std::vector<Holder<T>>& holders) {
  std::vector<T*> values;
  values.reserve(holders.size());
  for (const Holder<T>& holder : holders) values.push_back(static_cast<T*>(slots.Find(holder)));
  return values;
}

inline std::unique_ptr<GraphInstance> Resolve(const Slots& slots, const BodyGraph& body) {
  return std::make_unique<GraphInstance>(*body.graph, slots);
}

}  // namespace argument

class Frames {
 public:
  // Starts on Init.
  explicit Frames(LoweredProgram& program);

  // Adds a Main to the program, and makes it the bottom frame.
  void BeginMain();

  bool IsOnInit() const { return stack_.back().graph == &program_.init; }
  static Holder<Feeds> feeds();

  // Adds a kernel to the current frame, after the kernels whose values it takes.
  template <typename Kernel, typename... Arguments>
  Holder<Kernel> Emit(const Arguments&... arguments);

  // `after` is a kernel of the current graph. A null `before` is ignored, and so is `after` itself.
  void AddEdge(const ValueHolder& before, const ValueHolder& after);

  // These run a builder in another frame, and restore this one even if it throws.

  // The holder that the builder returns is exported: Main reads it until the program is unloaded.
  template <typename Builder>
  auto OnInit(const Builder& builder) {
    const auto holder = In({&program_.init, stack_.back().node}, builder);
    Export(holder);
    return holder;
  }

  template <typename Builder>
  auto OnMainRoot(const Builder& builder) {
    return In({CurrentMain()}, builder);
  }

  template <typename Builder>
  auto OnLastStage(const Builder& builder) {
    return In({stack_.back().graph, nullptr, true}, builder);
  }

  // The builder fills a new graph, and may use the values of any graph around it.
  BodyGraph InBody(const std::function<void()>& builder);

  // The compute node that is being converted, if any.
  const Node* node() const { return stack_.back().node; }

  // Kernels remember the node, for errors.
  template <typename Builder>
  auto ForNode(const Node* node, const Builder& builder) {
    return In({stack_.back().graph, node}, builder);
  }

 private:
  struct Frame {
    ExecGraph* graph;
    const Node* node = nullptr;
    bool last_stage = false;
  };

  template <typename Builder>
  auto In(Frame frame, const Builder& builder) {
    struct Restore {
      std::vector<Frame>& stack;
      ~Restore() { stack.pop_back(); }
    };
    stack_.push_back(frame);
    const Restore restore{stack_};
    return builder();
  }

  template <typename T>
  void AddInputs(KernelDef&, const T&) const {}
  template <typename T>
  void AddInputs(KernelDef& kernel, const Holder<T>& holder) const {
    if (!holder) Fail(GS_INTERNAL, "kernel ", kernel.name, " has a null input");
    AddInput(kernel, holder);
  }
  template <typename T>
  void AddInputs(KernelDef& kernel, const std::vector<Holder<T>>& holders) const {
    for (const Holder<T>& holder : holders) AddInput(kernel, holder);
  }
  void AddInputs(KernelDef& kernel, const BodyGraph& body) const {
    for (const ValueHolder& holder : body.graph->captures) AddInput(kernel, holder);
  }

  void AddInput(KernelDef& kernel, const ValueHolder& holder) const;
  ValueHolder Append(KernelDef kernel, const std::type_info& type);
  void Export(const ValueHolder& holder);
  ExecGraph* CurrentMain() const;

  LoweredProgram& program_;
  std::vector<Frame> stack_;
};

template <typename Kernel, typename... Arguments>
Holder<Kernel> Frames::Emit(const Arguments&... arguments) {
  KernelDef kernel{.name = Kernel::kName};
  (AddInputs(kernel, arguments), ...);
  kernel.construct = [arguments...](const Slots& slots, std::pmr::memory_resource& arena) -> void* {
    return new (arena.allocate(sizeof(Kernel), alignof(Kernel)))
        Kernel(argument::Resolve(slots, arguments)...);
  };
  kernel.destroy = [](void* self) { static_cast<Kernel*>(self)->~Kernel(); };
  if constexpr (requires { &Kernel::Run; }) {
    kernel.run = [](void* self) { static_cast<Kernel*>(self)->Run(); };
  }
  if constexpr (requires { &Kernel::Release; }) {
    kernel.release = [](void* self) { static_cast<Kernel*>(self)->Release(); };
    kernel.release_name = Kernel::kReleaseName;
  }
  return Holder<Kernel>(Append(std::move(kernel), typeid(Kernel)));
}

}  // namespace gs::lowering
