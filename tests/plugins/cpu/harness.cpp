// Guarded memory, and the calls that lead up to a launch.
#include "harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <memory>

namespace gs::cpu::test {
namespace {

enum class Edge { kEnd, kStart };

// Blocks that touch an inaccessible page at one edge, and have known filler at the other.
class GuardedMemory {
 public:
  // The filler is NaN as a float for one edge, and a huge number for the other.
  explicit GuardedMemory(Edge edge) : edge_(edge), filler_(edge == Edge::kEnd ? 0xFF : 0x7B) {}
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() {
    for (const Block& block : blocks_) munmap(block.pages - page_, block.page_bytes + 2 * page_);
  }

  gs_memory Allocate(size_t bytes) {
    const size_t page_bytes = RoundUp(bytes + 1, page_);
    void* mapping =
        mmap(nullptr, page_bytes + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Require(mapping != MAP_FAILED, "cannot map ", bytes, " bytes");
    uint8_t* pages = static_cast<uint8_t*>(mapping) + page_;
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
    std::memset(pages, filler_, page_bytes);
    const size_t offset = edge_ == Edge::kEnd ? page_bytes - bytes : 0;
    blocks_.push_back({pages, page_bytes, pages + (edge_ == Edge::kEnd ? 0 : bytes), bytes});
    return {pages, offset};
  }

  gs_memory AllocateAligned(size_t bytes) { return Allocate(RoundUp(bytes, GS_BLOCK_ALIGNMENT)); }

  // The last skew bytes stay unused, which moves the copy off its elements' alignment.
  gs_memory Copy(const std::vector<std::byte>& bytes, size_t skew = 0) {
    const gs_memory memory = Allocate(bytes.size() + skew);
    std::copy(bytes.begin(), bytes.end(), static_cast<std::byte*>(gs_memory_address(memory)));
    return memory;
  }

  void CheckFiller() const {
    for (const Block& block : blocks_) {
      const size_t count = block.page_bytes - block.used_bytes;
      Require(
          block.filler[0] == filler_ && std::memcmp(block.filler, block.filler + 1, count - 1) == 0,
          "the kernel wrote outside a block of ", block.used_bytes, " bytes");
    }
  }

 private:
  struct Block {
    uint8_t* pages;
    size_t page_bytes;
    const uint8_t* filler;
    size_t used_bytes;
  };

  Edge edge_;
  uint8_t filler_;
  size_t page_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::vector<Block> blocks_;
};

// One run of a call, from the claim to the outputs.
class Trial {
 public:
  Trial(const gs_operators& table, Device& device, const KernelCall& call, Edge edge)
      : call_(call), memory_(edge) {
    for (const HostTensor& input : call.inputs) inputs_.push_back(AddTensor(input));
    for (const HostTensor& output : call.outputs) outputs_.push_back(AddTensor(output));
    for (const auto& [name, value] : call.attributes) {
      attributes_.push_back(
          std::visit([this](const auto& held) { return this->Convert(held); }, value));
      attributes_.back().name = name.c_str();
    }
    node_ = {sizeof(gs_node),     inputs_.data(),     inputs_.size(),     outputs_.data(),
             outputs_.size(),     attributes_.data(), attributes_.size(), "tested",
             call.domain.c_str(), call.op.c_str(),    call.opset};
    launch_ = {.struct_size = sizeof(gs_launch), .node = &node_, .device = device.handle()};

    kernel_ = &Claim(table);
    for (size_t i = 0; i < inputs_.size(); ++i) Place(*kernel_, i);
    for (gs_tensor* output : outputs_) {
      if (output == nullptr) continue;
      output->memory = memory_.Allocate(ByteSize(*output));
      has_work_ = has_work_ || ByteSize(*output) > 0;
    }
    if (has_work_) Prepare();
  }

  void Launch() const {
    if (has_work_) Check(kernel_->launch(&launch_));
  }

  std::vector<HostTensor> Run() const {
    Launch();
    memory_.CheckFiller();

    std::vector<HostTensor> results = call_.outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      std::vector<std::byte>& bytes = results[i].bytes;
      if (!bytes.empty()) std::memcpy(bytes.data(), Data<void>(*outputs_[i]), bytes.size());
    }
    return results;
  }

 private:
  gs_tensor* AddTensor(const HostTensor& tensor) {
    if (tensor.type == 0) return nullptr;
    const uint32_t flags = tensor.constant ? GS_TENSOR_CONSTANT : 0;
    return &tensors_.emplace_back(gs_tensor{tensor.type, flags, MakeShape(tensor.sizes), {}});
  }

  static gs_attribute Convert(const int64_t& value) { return {"", &value, 1, GS_ATTRIBUTE_INT}; }
  static gs_attribute Convert(const float& value) { return {"", &value, 1, GS_ATTRIBUTE_FLOAT}; }
  static gs_attribute Convert(const std::string& text) {
    return {"", text.c_str(), text.size(), GS_ATTRIBUTE_STRING};
  }
  static gs_attribute Convert(const std::vector<int64_t>& values) {
    return {"", values.data(), values.size(), GS_ATTRIBUTE_INTS};
  }
  static gs_attribute Convert(const std::vector<float>& values) {
    return {"", values.data(), values.size(), GS_ATTRIBUTE_FLOATS};
  }
  gs_attribute Convert(const HostTensor& value) {
    gs_tensor* tensor = AddTensor(value);
    tensor->memory = memory_.Copy(value.bytes);
    return {"", tensor, 1, GS_ATTRIBUTE_TENSOR};
  }

  const gs_kernel& Claim(const gs_operators& table) {
    std::string reason = "there is no such kernel";
    for (const gs_kernel* kernel : std::span(table.kernels, table.kernel_count)) {
      if (call_.domain != kernel->domain || call_.op != kernel->op) continue;
      parameters_.assign(DivideUp(kernel->parameter_bytes, sizeof(std::max_align_t)), {});
      launch_.parameters = parameters_.data();
      const char* variant = nullptr;
      const OwnedStatus status(kernel->claim(launch_.device, &node_, parameters_.data(), &variant));
      if (!status) return *kernel;
      if (status->code != GS_UNSUPPORTED) Fail(status->code, status->message);
      reason = status->message;
    }
    Fail(GS_UNSUPPORTED, reason);
  }

  void Place(const gs_kernel& kernel, size_t i) {
    if (inputs_[i] == nullptr) return;
    gs_weight_form form{sizeof(gs_weight_form)};
    if (call_.inputs[i].constant && kernel.describe_weight != nullptr) {
      kernel.describe_weight(&launch_, i, &form);
    }
    const bool packed = form.layout[0] != '\0';
    const bool any_alignment = packed || (form.flags & GS_WEIGHT_ANY_ALIGNMENT) != 0;
    inputs_[i]->memory = memory_.Copy(call_.inputs[i].bytes, any_alignment ? 1 : 0);
    if (!packed) return;
    const gs_memory target = memory_.AllocateAligned(form.packed_bytes);
    Check(kernel.pack_weight(&launch_, i, target));
    inputs_[i]->memory = target;
  }

  void Prepare() {
    plan_.resize(DivideUp(kernel_->plan_bytes, sizeof(std::max_align_t)));
    size_t bytes = 0;
    if (kernel_->prepare != nullptr) Check(kernel_->prepare(&launch_, plan_.data(), &bytes));
    launch_.plan = plan_.data();
    launch_.workspace = memory_.AllocateAligned(bytes);
  }

  const KernelCall& call_;
  GuardedMemory memory_;
  std::deque<gs_tensor> tensors_;
  std::vector<gs_tensor*> inputs_;
  std::vector<gs_tensor*> outputs_;
  std::vector<gs_attribute> attributes_;
  std::vector<std::max_align_t> parameters_;
  std::vector<std::max_align_t> plan_;
  const gs_kernel* kernel_ = nullptr;
  bool has_work_ = false;
  gs_node node_{};
  gs_launch launch_{};
};

}  // namespace

HostTensor HostTensor::Blank(gs_type type, const Sizes& sizes) {
  return {type, sizes, std::vector<std::byte>(ByteSize(type, MakeShape(sizes)))};
}

HostTensor RandomTensor(const Sizes& sizes, std::mt19937& engine) {
  std::vector<float> values(ElementCount(MakeShape(sizes)));
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& value : values) value = uniform(engine);
  return HostTensor::Of(sizes, values);
}

std::vector<HostTensor> RunKernel(const gs_operators& table, Device& device,
                                  const KernelCall& call) {
  std::vector<HostTensor> outputs = Trial(table, device, call, Edge::kEnd).Run();
  const std::vector<HostTensor> again = Trial(table, device, call, Edge::kStart).Run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].bytes != again[i].bytes) Fail(GS_FAILED, "output ", i, " differs between runs");
  }
  return outputs;
}

std::function<void()> BindKernel(const gs_operators& table, Device& device,
                                 const KernelCall& call) {
  return [trial = std::make_shared<Trial>(table, device, call, Edge::kStart)] { trial->Launch(); };
}

const std::vector<Device*>& TestDevices() {
  static std::deque<Device> owned;
  static const std::vector<Device*> kDevices = [] {
    std::vector<Device*> devices;
    for (const InstructionSet set : AvailableInstructionSets()) {
      for (const size_t threads : {1, 2, 3}) devices.push_back(&owned.emplace_back(threads, set));
    }
    return devices;
  }();
  return kDevices;
}

std::string Describe(const Device& device) {
  return StrCat(NameOf(device.instruction_set()), ", ", device.thread_count, " threads");
}

}  // namespace gs::cpu::test
