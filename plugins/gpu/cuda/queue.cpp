#include "cuda/queue.hpp"

#include <array>
#include <utility>

namespace gs::gpu::cuda {
namespace {

class Event : public Marker {
 public:
  Event(CUcontext context, bool timed) : context_(context) {
    CheckCu(Cu().cuEventCreate(&event_, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
            "making an event");
  }
  ~Event() override {
    const InContext current(context_);
    Cu().cuEventDestroy(event_);
  }

  CUevent get() const { return event_; }

  void Wait() const override {
    const InContext current(context_);
    CheckCu(Cu().cuEventSynchronize(event_), "waiting for the device");
  }

  int64_t NsSince(const Marker& earlier) const override {
    const InContext current(context_);
    float ms = 0;
    CheckCu(Cu().cuEventElapsedTime(&ms, static_cast<const Event&>(earlier).event_, event_),
            "reading the device's clock");
    return static_cast<int64_t>(double{ms} * 1e6);
  }

 private:
  CUcontext context_;
  CUevent event_ = nullptr;
};

class Graph : public Recording {
 public:
  Graph(CUcontext context, CUgraph captured) : context_(context) {
    const CUresult code = Cu().cuGraphInstantiateWithFlags(&graph_, captured, 0);
    Cu().cuGraphDestroy(captured);
    CheckCu(code, "building a graph", GS_UNSUPPORTED);
  }
  ~Graph() override {
    const InContext current(context_);
    Cu().cuGraphExecDestroy(graph_);
  }

  CUgraphExec get() const { return graph_; }

 private:
  CUcontext context_;
  CUgraphExec graph_ = nullptr;
};

class Stream : public DriverQueue {
 public:
  Stream(CUcontext context, bool overlaps_kernels)
      : context_(context), overlaps_kernels_(overlaps_kernels) {
    Call("making a stream", Cu().cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  }
  ~Stream() override {
    const InContext current(context_);
    Cu().cuStreamDestroy(stream_);
  }

  void Upload(const void* source, size_t bytes, gs_memory target) override {
    Call("uploading", Cu().cuMemcpyHtoDAsync, AddressOf(target), source, bytes, stream_);
  }

  void Download(gs_memory source, size_t bytes, void* target) override {
    Call("downloading", Cu().cuMemcpyDtoHAsync, target, AddressOf(source), bytes, stream_);
  }

  void Copy(gs_memory source, size_t bytes, gs_memory target) override {
    Call("copying", Cu().cuMemcpyDtoDAsync, AddressOf(target), AddressOf(source), bytes, stream_);
  }

  void Fill(gs_memory target, size_t bytes, uint8_t value) override {
    Call("filling", Cu().cuMemsetD8Async, AddressOf(target), value, bytes, stream_);
  }

  void Launch(const Function& function, Grid grid, const PackedArguments& arguments) override {
    const auto& kernel = static_cast<const Kernel&>(function);
    std::array<void*, PackedArguments::kMaxCount> values;
    for (size_t i = 0; i < arguments.count(); ++i) {
      values[i] = const_cast<std::byte*>(arguments[i].data());
    }
    CUlaunchAttribute overlap{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    overlap.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(grid.x),
                                .gridDimY = static_cast<unsigned>(grid.y),
                                .gridDimZ = static_cast<unsigned>(grid.z),
                                .blockDimX = kernel.group_size,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = kernel.dynamic_local_bytes,
                                .hStream = stream_,
                                .attrs = &overlap,
                                .numAttrs = overlaps_kernels_ && follows_kernel_ ? 1U : 0U};
    Call("launching it", Cu().cuLaunchKernelEx, &config, kernel.function, values.data(), nullptr);
    follows_kernel_ = true;
  }

  std::unique_ptr<Marker> Mark(bool timed) override {
    const InContext current(context_);
    auto event = std::make_unique<Event>(context_, timed);
    Call("marking a stream", Cu().cuEventRecord, event->get(), stream_);
    return event;
  }

  // Other threads go on using the device meanwhile.
  void BeginRecording() override {
    Call("recording", Cu().cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
  }

  std::unique_ptr<Recording> EndRecording() override {
    const InContext current(context_);
    follows_kernel_ = false;
    CUgraph captured = nullptr;
    CheckCu(Cu().cuStreamEndCapture(stream_, &captured), "recording", GS_UNSUPPORTED);
    return std::make_unique<Graph>(context_, captured);
  }

  void Replay(const Recording& recording) override {
    Call("replaying", Cu().cuGraphLaunch, static_cast<const Graph&>(recording).get(), stream_);
  }

 private:
  template <typename Operation, typename... Arguments>
  void Call(const char* doing, Operation operation, Arguments... arguments) {
    const InContext current(context_);
    follows_kernel_ = false;
    CheckCu(operation(arguments...), doing);
  }

  CUcontext context_;
  bool overlaps_kernels_;
  bool follows_kernel_ = false;
  CUstream stream_ = nullptr;
};

}  // namespace

std::unique_ptr<DriverQueue> NewStream(CUcontext context, bool overlaps_kernels) {
  return std::make_unique<Stream>(context, overlaps_kernels);
}

}  // namespace gs::gpu::cuda
