#include "opencl/queue.hpp"

#include <functional>

namespace gs::gpu::opencl {
namespace {

cl_mem BufferOf(gs_memory memory) { return static_cast<cl_mem>(memory.handle); }

class Event : public Marker {
 public:
  explicit Event(cl_event event) : event_(event) {}

  void Wait() const override {
    cl_event event = event_.get();
    CheckCl(Cl().clWaitForEvents(1, &event), "waiting for the device");
  }

  int64_t NsSince(const Marker& earlier) const override {
    return EndNs() - static_cast<const Event&>(earlier).EndNs();
  }

 private:
  int64_t EndNs() const {
    cl_ulong ns = 0;
    CheckCl(Cl().clGetEventProfilingInfo(event_.get(), CL_PROFILING_COMMAND_END, sizeof(ns), &ns,
                                         nullptr),
            "reading the device's clock");
    return static_cast<int64_t>(ns);
  }

  Owned<cl_event> event_;
};

// OpenCL 1.2 records nothing, so a replay makes the driver's calls again. It saves only our own
// work.
struct Commands : Recording {
  std::vector<std::function<void(cl_command_queue)>> list;
};

class CommandQueue : public DriverQueue {
 public:
  CommandQueue(cl_context context, cl_device_id device)
      : queue_(Created("making a queue", Cl().clCreateCommandQueue, context, device,
                       CL_QUEUE_PROFILING_ENABLE)) {}

  void Upload(const void* source, size_t bytes, gs_memory target) override {
    Do([=](cl_command_queue queue) {
      CheckCl(Cl().clEnqueueWriteBuffer(queue, BufferOf(target), CL_FALSE, target.offset_bytes,
                                        bytes, source, 0, nullptr, nullptr),
              "uploading");
    });
  }

  void Download(gs_memory source, size_t bytes, void* target) override {
    Do([=](cl_command_queue queue) {
      CheckCl(Cl().clEnqueueReadBuffer(queue, BufferOf(source), CL_FALSE, source.offset_bytes,
                                       bytes, target, 0, nullptr, nullptr),
              "downloading");
    });
  }

  void Copy(gs_memory source, size_t bytes, gs_memory target) override {
    Do([=](cl_command_queue queue) {
      CheckCl(
          Cl().clEnqueueCopyBuffer(queue, BufferOf(source), BufferOf(target), source.offset_bytes,
                                   target.offset_bytes, bytes, 0, nullptr, nullptr),
          "copying");
    });
  }

  void Fill(gs_memory target, size_t bytes, uint8_t value) override {
    Do([=](cl_command_queue queue) {
      CheckCl(Cl().clEnqueueFillBuffer(queue, BufferOf(target), &value, 1, target.offset_bytes,
                                       bytes, 0, nullptr, nullptr),
              "filling");
    });
  }

  void Launch(const Function& function, Grid grid, const PackedArguments& arguments) override {
    Do([built = &static_cast<const Kernel&>(function), grid, arguments](cl_command_queue queue) {
      const std::lock_guard lock(built->arguments);
      cl_kernel kernel = built->kernel.get();
      for (cl_uint i = 0; i < arguments.count(); ++i) {
        CheckCl(Cl().clSetKernelArg(kernel, i, arguments[i].size(), arguments[i].data()),
                "setting an argument");
      }
      const size_t group[] = {built->group_size, 1, 1};
      const size_t all[] = {grid.x * built->group_size, grid.y, grid.z};
      CheckCl(
          Cl().clEnqueueNDRangeKernel(queue, kernel, 3, nullptr, all, group, 0, nullptr, nullptr),
          "launching it");
    });
  }

  std::unique_ptr<Marker> Mark(bool /*timed*/) override {
    cl_event event = nullptr;
    CheckCl(Cl().clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "marking a queue");
    auto marker = std::make_unique<Event>(event);
    CheckCl(Cl().clFlush(queue_.get()), "starting the work");
    return marker;
  }

  void BeginRecording() override { recording_ = std::make_unique<Commands>(); }
  std::unique_ptr<Recording> EndRecording() override { return std::move(recording_); }

  void Replay(const Recording& recording) override {
    for (const auto& command : static_cast<const Commands&>(recording).list) command(queue_.get());
  }

 private:
  template <typename Command>
  void Do(const Command& command) {
    if (recording_) {
      recording_->list.emplace_back(command);
    } else {
      command(queue_.get());
    }
  }

  Owned<cl_command_queue> queue_;
  std::unique_ptr<Commands> recording_;
};

}  // namespace

std::unique_ptr<DriverQueue> NewCommandQueue(cl_context context, cl_device_id device) {
  return std::make_unique<CommandQueue>(context, device);
}

}  // namespace gs::gpu::opencl
