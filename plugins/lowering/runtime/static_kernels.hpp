// Runtime kernels for a static model: Init resolves its pointers, and Main walks its launches.
#pragma once

#include <deque>
#include <vector>

#include "compile/static_model.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

class InstantiateStaticModel {
 public:
  static constexpr const char* kName = "InstantiateStaticModel";
  InstantiateStaticModel(const StaticModel& model, const Device& device, const gs_memory& workspace,
                         std::vector<Tensor*> weights);
  void Run();

  void Launch(std::span<Tensor* const> externals, const Stream& stream);

 private:
  struct Record {
    gs_status* (*function)(const gs_launch*);
    gs_launch launch;
  };

  gs_memory InWorkspace(size_t offset) const {
    return {workspace_.handle, workspace_.offset_bytes + offset};
  }

  template <typename T>
  std::vector<T*> TensorsAt(const std::vector<size_t>& slots);

  const StaticModel& model_;
  const Device& device_;
  const gs_memory& workspace_;
  std::vector<Tensor*> weights_;
  std::vector<gs_tensor> tensors_;  // By slot.
  std::vector<size_t> external_slots_;
  std::deque<NodeBinding> bindings_;
  std::vector<Record> records_;
};

class RunStaticModel {
 public:
  static constexpr const char* kName = "RunStaticModel";
  RunStaticModel(InstantiateStaticModel& instance, std::vector<Tensor*> externals,
                 const Stream& stream)
      : instance_(instance), externals_(std::move(externals)), stream_(stream) {}
  void Run() { instance_.Launch(externals_, stream_); }

 private:
  InstantiateStaticModel& instance_;
  std::vector<Tensor*> externals_;
  const Stream& stream_;
};

}  // namespace gs::lowering
