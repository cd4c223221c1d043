#include "opencl/api.hpp"

#include <map>

#include "opencl/queue.hpp"

namespace gs::gpu::opencl {
namespace {

template <typename Value>
Value Property(cl_device_id device, cl_device_info name) {
  Value value{};
  CheckCl(Cl().clGetDeviceInfo(device, name, sizeof(value), &value, nullptr), "asking a device");
  return value;
}

// query(bytes, text, out_bytes) is one of OpenCL's calls for a string.
template <typename Query>
std::string QueriedText(const Query& query) {
  size_t bytes = 0;
  CheckCl(query(0, nullptr, &bytes), "asking for a text");
  std::string text(bytes, '\0');
  CheckCl(query(bytes, text.data(), nullptr), "asking for a text");
  return text.substr(0, text.find('\0'));
}

std::string TextProperty(cl_device_id device, cl_device_info name) {
  return QueriedText([&](size_t bytes, char* text, size_t* out_bytes) {
    return Cl().clGetDeviceInfo(device, name, bytes, text, out_bytes);
  });
}

std::vector<cl_device_id> DeviceIds() {
  OnDemand<Library>::Load();
  cl_uint count = 0;
  if (Cl().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    Fail(GS_FAILED_PRECONDITION,
         "the OpenCL loader finds no driver; install your GPU's, or pocl-opencl-icd for the CPU");
  }
  std::vector<cl_platform_id> platforms(count);
  CheckCl(Cl().clGetPlatformIDs(count, platforms.data(), nullptr), "listing platforms");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    // A driver whose hardware is absent answers with an error.
    if (Cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != 0) continue;
    const size_t first = devices.size();
    devices.resize(first + count);
    CheckCl(Cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[first], nullptr),
            "listing devices");
  }
  return devices;
}

DeviceInfo Describe(cl_device_id device) {
  const std::string version = TextProperty(device, CL_DEVICE_VERSION);
  DeviceInfo info{
      .name = TextProperty(device, CL_DEVICE_NAME),
      .driver = StrCat(version, ", driver ", TextProperty(device, CL_DRIVER_VERSION)),
      .is_gpu = (Property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
      .limits = {.compute_units = Property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
                 .max_group_size = Property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                 .local_bytes = Property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
                 .memory_bytes = Property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                 .max_block_bytes = Property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)}};
  if (version < "OpenCL 1.2") {
    info.refusal = "it is older than OpenCL 1.2";
  } else if (Property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    info.refusal = "its driver has no compiler";
  }
  return info;
}

class Context : public Driver {
 public:
  explicit Context(cl_device_id device)
      : device_(device),
        context_(Created("opening the device", Cl().clCreateContext, nullptr, 1U, &device, nullptr,
                         nullptr)),
        mappings_(
            Created("making a queue", Cl().clCreateCommandQueue, context_.get(), device, 0U)) {
    const auto arithmetic = Property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
    if ((arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
      build_options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
  }

  void* Allocate(size_t bytes) override { return NewBuffer(CL_MEM_READ_WRITE, bytes); }
  void Release(void* handle) noexcept override { Releaser()(static_cast<cl_mem>(handle)); }
  size_t FreeBytes() override { return SIZE_MAX; }

  // Drivers pin the host memory that they allocate for a buffer.
  void* AllocatePinned(size_t bytes) override {
    Owned<cl_mem> buffer(NewBuffer(CL_MEM_ALLOC_HOST_PTR, bytes + kAlignment));
    if (!buffer) return nullptr;
    void* mapping =
        Created("pinning memory", Cl().clEnqueueMapBuffer, mappings_.get(), buffer.get(), CL_TRUE,
                CL_MAP_READ | CL_MAP_WRITE, 0U, bytes + kAlignment, 0U, nullptr, nullptr);
    void* address = mapping;
    size_t room = bytes + kAlignment;
    std::align(kAlignment, bytes, address, room);
    const std::lock_guard lock(mutex_);
    pinned_[address] = {std::move(buffer), mapping};
    return address;
  }

  void ReleasePinned(void* address) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto entry = pinned_.extract(address);
    const auto& [buffer, mapping] = entry.mapped();
    Cl().clEnqueueUnmapMemObject(mappings_.get(), buffer.get(), mapping, 0, nullptr, nullptr);
    Cl().clFinish(mappings_.get());
  }

  std::unique_ptr<Function> Build(const FunctionSource& source, std::string* out_binary) override {
    const char* text = source.text.c_str();
    auto built = KernelOf(Created("reading its source", Cl().clCreateProgramWithSource,
                                  context_.get(), 1U, &text, nullptr),
                          source);
    if (out_binary != nullptr) *out_binary = BinaryOf(built->program.get());
    return built;
  }

  std::unique_ptr<Function> Load(const FunctionSource& source, const std::string& binary) override {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const size_t size = binary.size();
    return KernelOf(Created("reading its binary", Cl().clCreateProgramWithBinary, context_.get(),
                            1U, &device_, &size, &bytes, nullptr),
                    source);
  }

  std::unique_ptr<DriverQueue> NewQueue() override {
    return NewCommandQueue(context_.get(), device_);
  }

 private:
  static constexpr size_t kAlignment = 64;

  cl_mem NewBuffer(cl_mem_flags flags, size_t bytes) const {
    cl_int code = CL_SUCCESS;
    cl_mem buffer = Cl().clCreateBuffer(context_.get(), flags, bytes, nullptr, &code);
    if (!IsLackOfMemory(code)) CheckCl(code, "allocating");
    return buffer;
  }

  std::unique_ptr<Kernel> KernelOf(cl_program program, const FunctionSource& source) const {
    auto built = std::make_unique<Kernel>();
    built->program.reset(program);
    built->group_size = source.group_size;
    const cl_int code =
        Cl().clBuildProgram(program, 1, &device_, build_options_.c_str(), nullptr, nullptr);
    if (code != CL_SUCCESS) {
      const std::string log = QueriedText([&](size_t bytes, char* text, size_t* out_bytes) {
        return Cl().clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, bytes, text,
                                          out_bytes);
      });
      Fail(GS_INTERNAL, "it does not build (OpenCL error ", code, "):\n",
           log.substr(0, kMaxLogBytes));
    }
    built->kernel.reset(Created("finding it", Cl().clCreateKernel, program, source.kernel.c_str()));
    return built;
  }

  // Empty if the driver gives none.
  static std::string BinaryOf(cl_program program) {
    size_t size = 0;
    Cl().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
    std::string binary(size, '\0');
    char* bytes = binary.data();
    const cl_int code = Cl().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(bytes),
                                              static_cast<void*>(&bytes), nullptr);
    return code == CL_SUCCESS ? binary : "";
  }

  cl_device_id device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> mappings_;
  std::string build_options_ = "-cl-std=CL1.2 -w";
  std::mutex mutex_;
  std::map<void*, std::pair<Owned<cl_mem>, void*>> pinned_;
};

std::vector<DeviceInfo> ListClDevices() {
  std::vector<DeviceInfo> devices;
  for (cl_device_id device : DeviceIds()) devices.push_back(Describe(device));
  return devices;
}

std::unique_ptr<Driver> OpenClDevice(size_t index) {
  return std::make_unique<Context>(DeviceIds().at(index));
}

}  // namespace

constinit const Api kApi = {"opencl", ListClDevices, OpenClDevice};

}  // namespace gs::gpu::opencl
