// Operators and kernels as small classes of plain data. The constructor reads the attributes; the
// object is then the task's parameters.
//
//   struct SameShape {
//     void Infer(gs::Node node) const;                      // required
//   };
//   struct Scale {
//     explicit Scale(gs::Node node);                        // or (node, gs_device*); throws
//                                                           // UNSUPPORTED to decline
//     static constexpr uint64_t kFlags = GS_KERNEL_DIVISIBLE;
//     const char* variant() const;
//     void Attach(const gs::Launch&) const;
//     void DescribeWeight(const gs::Launch&, size_t input, gs_weight_form& form) const;
//     void PackWeight(const gs::Launch&, size_t input, gs_memory target) const;
//     Plan Prepare(const gs::Launch&, size_t& workspace_bytes) const;
//     void Run(const gs::Launch&, const Plan&) const;       // required; no Plan without Prepare
//   };
#pragma once

#include <deque>
#include <new>
#include <type_traits>
#include <vector>

#include "gearshift/cpp/node.hpp"
#include "gearshift/cpp/structs.hpp"
#include "gearshift/operator.h"

namespace gs {

// What queued work keeps of its node, to name it in a failure.
struct NodeName {
  const char* name;
  const char* domain;
  const char* op;
};

// Writes: node 'name' (domain.Op)
inline void AppendTo(std::string& text, const NodeName& node) {
  text += StrCat("node '", node.name, "' (", node.domain, *node.domain ? "." : "", node.op, ')');
}

class Launch : public Node {
 public:
  explicit Launch(const gs_launch* launch) : Node(launch->node), launch_(launch) {}

  gs_device* device() const { return launch_->device; }
  gs_stream* stream() const { return launch_->stream; }
  gs_memory workspace() const { return launch_->workspace; }
  const gs_observer* observer() const { return launch_->observer; }
  void* context() const { return launch_->context; }
  size_t part() const { return launch_->part; }
  size_t part_count() const { return launch_->part_count; }
  NodeName name() const { return {get()->name, get()->domain, get()->op}; }

 private:
  const gs_launch* launch_;
};

// A bit mask for OperatorInfo::value_inputs.
constexpr uint64_t Inputs(std::initializer_list<int> indices) {
  uint64_t mask = 0;
  for (const int index : indices) mask |= uint64_t{1} << index;
  return mask;
}

// The optional fields of gs_operator.
struct OperatorInfo {
  int64_t first_opset = 1;
  int64_t last_opset = 0;
  uint64_t flags = 0;
  uint64_t value_inputs = 0;
};

namespace internal {

template <typename T>
concept PlainData = std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t);

template <PlainData T>
const T& Construct(void* storage, Node node, gs_device* device) {
  if constexpr (requires { T{node, device}; }) {
    return *new (storage) T{node, device};
  } else if constexpr (requires { T{node}; }) {
    return *new (storage) T{node};
  } else {
    return *new (storage) T{};
  }
}

template <typename Shape>
void BindOperator(gs_operator& table) {
  table.parameter_bytes = sizeof(Shape);
  table.configure = [](const gs_node* node, void* out) {
    return Guard([&] { Construct<Shape>(out, Node(node), nullptr); });
  };
  table.infer = [](const gs_node* node, const void* parameters) {
    return Guard([&] { static_cast<const Shape*>(parameters)->Infer(Node(node)); });
  };
}

template <typename Kernel>
const Kernel& KernelOf(const gs_launch* launch) {
  return *static_cast<const Kernel*>(launch->parameters);
}

template <typename Kernel>
void BindWeights(gs_kernel& table) {
  if constexpr (requires { &Kernel::Attach; }) {
    table.attach = [](const gs_launch* launch) {
      return Guard([&] { KernelOf<Kernel>(launch).Attach(Launch(launch)); });
    };
  }
  if constexpr (requires { &Kernel::DescribeWeight; }) {
    table.describe_weight = [](const gs_launch* launch, size_t input, gs_weight_form* out) {
      gs_weight_form form = KnownPart(*out);
      KernelOf<Kernel>(launch).DescribeWeight(Launch(launch), input, form);
      WriteStruct(form, out);
    };
  }
  if constexpr (requires { &Kernel::PackWeight; }) {
    table.pack_weight = [](const gs_launch* launch, size_t input, gs_memory target) {
      return Guard([&] { KernelOf<Kernel>(launch).PackWeight(Launch(launch), input, target); });
    };
  }
}

template <typename Kernel>
void BindLaunch(gs_kernel& table) {
  if constexpr (requires { &Kernel::Prepare; }) {
    using Plan =
        std::invoke_result_t<decltype(&Kernel::Prepare), const Kernel&, const Launch&, size_t&>;
    static_assert(PlainData<Plan>);
    table.plan_bytes = sizeof(Plan);
    table.prepare = [](const gs_launch* launch, void* out, size_t* workspace_bytes) {
      return Guard([&] {
        new (out) Plan(KernelOf<Kernel>(launch).Prepare(Launch(launch), *workspace_bytes));
      });
    };
    table.launch = [](const gs_launch* launch) {
      const auto& plan = *static_cast<const Plan*>(launch->plan);
      return Guard([&] { KernelOf<Kernel>(launch).Run(Launch(launch), plan); });
    };
  } else {
    table.launch = [](const gs_launch* launch) {
      return Guard([&] { KernelOf<Kernel>(launch).Run(Launch(launch)); });
    };
  }
}

template <typename Kernel>
void BindKernel(gs_kernel& table) {
  table.parameter_bytes = sizeof(Kernel);
  table.claim = [](gs_device* device, const gs_node* node, void* out, const char** variant) {
    return Guard([&] {
      [[maybe_unused]] const auto& kernel = Construct<Kernel>(out, Node(node), device);
      if constexpr (requires { kernel.variant(); }) *variant = kernel.variant();
    });
  };
  if constexpr (requires { Kernel::kFlags; }) table.flags = Kernel::kFlags;
  BindWeights<Kernel>(table);
  BindLaunch<Kernel>(table);
}

}  // namespace internal

// Builds the table of a GS_OPERATORS_ID feature. Names must be string literals.
class OperatorSet {
 public:
  explicit OperatorSet(void (*fill)(OperatorSet&)) {
    fill(*this);
    table_.struct_size = sizeof(gs_operators);
    table_.operators = operator_list_.data();
    table_.operator_count = operator_list_.size();
    table_.kernels = kernel_list_.data();
    table_.kernel_count = kernel_list_.size();
  }
  OperatorSet(const OperatorSet&) = delete;
  OperatorSet& operator=(const OperatorSet&) = delete;

  void SetRegistry(gs_registry_tag tag) { table_.registry = tag; }

  template <typename Shape>
  void AddOperator(const char* domain, const char* op, const OperatorInfo& info = {}) {
    gs_operator& table = operators_.emplace_back(
        gs_operator{sizeof(gs_operator), domain, op, info.first_opset, info.last_opset, info.flags,
                    info.value_inputs, 0, nullptr, nullptr});
    internal::BindOperator<Shape>(table);
    operator_list_.push_back(&table);
  }

  template <typename Kernel>
  void AddKernel(const char* backend, const char* domain, const char* op) {
    gs_kernel& table = kernels_.emplace_back();
    table.struct_size = sizeof(gs_kernel);
    table.backend = backend;
    table.domain = domain;
    table.op = op;
    internal::BindKernel<Kernel>(table);
    kernel_list_.push_back(&table);
  }

  const gs_operators& table() const { return table_; }

 private:
  std::deque<gs_operator> operators_;  // A deque never moves its elements.
  std::deque<gs_kernel> kernels_;
  std::vector<const gs_operator*> operator_list_;
  std::vector<const gs_kernel*> kernel_list_;
  gs_operators table_{};
};

template <void (*Fill)(OperatorSet&)>
const gs_operators& OperatorTable() {
  static const OperatorSet kSet(Fill);
  return kSet.table();
}

}  // namespace gs
