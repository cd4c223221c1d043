#include "cuda/api.hpp"

#include <array>

#include "cuda/compiler.hpp"
#include "cuda/queue.hpp"

namespace gs::gpu::cuda {
namespace {

constexpr int kOldestCapability = 80;
constexpr int kFirstWithOverlap = 90;

CUdevice DeviceAt(size_t index) {
  CUdevice device = 0;
  CheckCu(Cu().cuDeviceGet(&device, static_cast<int>(index)), "finding a device");
  return device;
}

size_t Attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  CheckCu(Cu().cuDeviceGetAttribute(&value, name, device), "asking a device");
  return static_cast<size_t>(value);
}

int CapabilityOf(CUdevice device) {
  return static_cast<int>(10 * Attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          Attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

DeviceInfo DescribeGpu(CUdevice device) {
  std::array<char, 256> name{};
  size_t bytes = 0;
  int version = 0;
  CheckCu(Cu().cuDeviceGetName(name.data(), name.size() - 1, device), "asking a device");
  CheckCu(Cu().cuDeviceTotalMem(&bytes, device), "asking a device");
  CheckCu(Cu().cuDriverGetVersion(&version), "asking the driver");
  DeviceInfo info{
      .name = name.data(),
      .driver = StrCat("CUDA ", version / 1000, '.', version % 1000 / 10),
      .limits = {.cuda_capability = CapabilityOf(device),
                 .compute_units = Attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                 .max_group_size = Attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                 .local_bytes = Attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
                 .dynamic_local_bytes =
                     Attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                 .memory_bytes = bytes,
                 .max_block_bytes = bytes}};
  if (info.limits.cuda_capability < kOldestCapability) {
    info.refusal = "its compute capability is below 8.0; try the backend opencl";
  } else if (version / 1000 < CUDA_VERSION / 1000) {
    info.refusal = StrCat("its driver is older than CUDA ", CUDA_VERSION / 1000);
  } else if (const OwnedStatus missing{Guard([&] { info.driver += ", " + CompilerVersion(); })}) {
    info.refusal = missing->message;
  }
  return info;
}

// The device's primary context, which PyTorch and others in the process use too.
class PrimaryContext : public Driver {
 public:
  explicit PrimaryContext(CUdevice device) : capability_(CapabilityOf(device)) {
    CheckCu(Cu().cuDevicePrimaryCtxRetain(&context_, device), "opening the device",
            GS_FAILED_PRECONDITION);
  }

  void* Allocate(size_t bytes) override {
    const InContext current(context_);
    CUdeviceptr address = 0;
    const CUresult code = Cu().cuMemAlloc(&address, bytes);
    if (code == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    CheckCu(code, "allocating");
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): only a handle.
  }

  void* AllocatePinned(size_t bytes) override {
    const InContext current(context_);
    void* address = nullptr;
    const CUresult code = Cu().cuMemAllocHost(&address, bytes);
    if (code == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    CheckCu(code, "pinning memory");
    return address;
  }

  void Release(void* handle) noexcept override {
    const InContext current(context_);
    Cu().cuMemFree(AddressOf({handle, 0}));
  }

  void ReleasePinned(void* address) noexcept override {
    const InContext current(context_);
    Cu().cuMemFreeHost(address);
  }

  size_t FreeBytes() override {
    const InContext current(context_);
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    CheckCu(Cu().cuMemGetInfo(&free_bytes, &all_bytes), "asking a device");
    return free_bytes;
  }

  std::unique_ptr<Function> Build(const FunctionSource& source, std::string* out_binary) override {
    const std::string binary = Compile(source.text, capability_).binary;
    if (out_binary != nullptr) *out_binary = binary;
    return Load(source, binary);
  }

  std::unique_ptr<Function> Load(const FunctionSource& source, const std::string& binary) override {
    const InContext current(context_);
    auto kernel = std::make_unique<Kernel>();
    kernel->group_size = static_cast<unsigned>(source.group_size);
    kernel->dynamic_local_bytes = static_cast<unsigned>(source.dynamic_local_bytes);
    CUmodule loaded = nullptr;
    CheckCu(Cu().cuModuleLoadData(&loaded, binary.data()), "loading it");
    CheckCu(Cu().cuModuleGetFunction(&kernel->function, loaded, source.kernel.c_str()),
            "finding it");
    CheckCu(
        Cu().cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                static_cast<int>(source.dynamic_local_bytes)),
        "reserving its shared memory");
    return kernel;
  }

  std::unique_ptr<DriverQueue> NewQueue() override {
    return NewStream(context_, /*overlaps_kernels=*/capability_ >= kFirstWithOverlap);
  }

 private:
  int capability_;
  CUcontext context_ = nullptr;
};

std::vector<DeviceInfo> ListGpus() {
  OnDemand<Library>::Load();
  const CUresult code = Cu().cuInit(0);
  if (code == CUDA_ERROR_NO_DEVICE) return {};
  CheckCu(code, "starting the driver", GS_FAILED_PRECONDITION);
  int count = 0;
  CheckCu(Cu().cuDeviceGetCount(&count), "listing devices");
  std::vector<DeviceInfo> devices(static_cast<size_t>(count));
  for (size_t i = 0; i < devices.size(); ++i) devices[i] = DescribeGpu(DeviceAt(i));
  return devices;
}

std::unique_ptr<Driver> OpenGpu(size_t index) {
  return std::make_unique<PrimaryContext>(DeviceAt(index));
}

}  // namespace

constinit const Api kApi = {"cuda", ListGpus, OpenGpu};

}  // namespace gs::gpu::cuda
