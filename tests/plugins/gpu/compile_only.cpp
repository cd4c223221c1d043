// A backend with the limits of an A100 or an H100. It builds each program as backend.cuda would,
// fails on a register spill, and launches nothing: all that is downloaded is zero.
#include <cstdlib>
#include <cstring>

#include "cuda/compiler.hpp"
#include "device/tables.hpp"

namespace gs::gpu {
namespace {

class Reached : public Marker {
 public:
  void Wait() const override {}
  int64_t NsSince(const Marker& /*earlier*/) const override { return 0; }
};

class IdleQueue : public DriverQueue {
 public:
  void Upload(const void*, size_t, gs_memory) override {}
  void Download(gs_memory, size_t bytes, void* target) override { std::memset(target, 0, bytes); }
  void Copy(gs_memory, size_t, gs_memory) override {}
  void Fill(gs_memory, size_t, uint8_t) override {}
  void Launch(const Function&, Grid, const PackedArguments&) override {}
  std::unique_ptr<Marker> Mark(bool /*timed*/) override { return std::make_unique<Reached>(); }
  void BeginRecording() override {}
  std::unique_ptr<Recording> EndRecording() override { return std::make_unique<Recording>(); }
  void Replay(const Recording& /*recording*/) override {}
};

class CompilingDriver : public Driver {
 public:
  void* Allocate(size_t /*bytes*/) override { return std::malloc(1); }
  void* AllocatePinned(size_t bytes) override { return std::aligned_alloc(64, RoundUp(bytes, 64)); }
  void Release(void* handle) noexcept override { std::free(handle); }
  void ReleasePinned(void* address) noexcept override { std::free(address); }
  size_t FreeBytes() override { return SIZE_MAX; }

  std::unique_ptr<Function> Build(const FunctionSource& source, std::string* out_binary) override {
    const std::string log = cuda::Compile(source.text, CAPABILITY).log;
    Require(log.find(" 0 bytes spill stores") != std::string::npos, "it spills registers:\n",
            source.text.substr(0, source.text.find("#ifndef")), log);
    if (out_binary != nullptr) *out_binary = log;
    return std::make_unique<Function>();
  }

  std::unique_ptr<Function> Load(const FunctionSource&, const std::string&) override {
    return std::make_unique<Function>();
  }

  std::unique_ptr<DriverQueue> NewQueue() override { return std::make_unique<IdleQueue>(); }
};

std::vector<DeviceInfo> ListOne() {
  constexpr bool kIsHopper = CAPABILITY == 90;
  return {{.name = BACKEND,
           .driver = cuda::CompilerVersion(),
           .limits = {.cuda_capability = CAPABILITY,
                      .compute_units = kIsHopper ? 132 : 108,
                      .max_group_size = 1024,
                      .local_bytes = size_t{48} << 10,
                      .dynamic_local_bytes = size_t{kIsHopper ? 227 : 163} << 10,
                      .memory_bytes = size_t{80} << 30,
                      .max_block_bytes = size_t{80} << 30}}};
}

constexpr Api kCompileOnly = {BACKEND, ListOne, [](size_t /*index*/) -> std::unique_ptr<Driver> {
                                return std::make_unique<CompilingDriver>();
                              }};

}  // namespace
}  // namespace gs::gpu

GS_PLUGIN(gs::gpu::BackendOffers<gs::gpu::kCompileOnly>())
