// Runs in memory that the caller supplies. Each must give the bits of a run in Gearshift's own.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "fixture.hpp"

namespace gs::hybrid {
namespace {

constexpr int64_t kHidden = 64;
constexpr std::byte kUntouched{0xA5};

struct MarkedMemory {
  explicit MarkedMemory(size_t size) : bytes(size + 128, kUntouched), region{bytes.data(), size} {
    size_t space = bytes.size();
    std::align(64, size, region.address, space);
  }
  bool untouched() const { return std::ranges::count(bytes, kUntouched) == std::ssize(bytes); }
  std::span<const std::byte> content() const {
    return {static_cast<const std::byte*>(region.address), region.bytes};
  }

  std::vector<std::byte> bytes;
  gs_region region;
};

// Fails the test if it gets back a block that is not its own, or does not get one back.
class CountingAllocator {
 public:
  CountingAllocator() = default;
  CountingAllocator(const CountingAllocator&) = delete;
  ~CountingAllocator() { EXPECT_EQ(live_bytes, 0); }

  std::atomic<size_t> live_bytes = 0;
  std::atomic<size_t> total_bytes = 0;
  size_t limit_bytes = SIZE_MAX;
  size_t skew = 0;
  const gs_allocators set{.struct_size = sizeof(gs_allocators),
                          .device = {this, Allocate, Release},
                          .host = {this, Allocate, Release}};

 private:
  static void* Allocate(void* context, size_t bytes) {
    auto& self = *static_cast<CountingAllocator*>(context);
    const std::lock_guard lock(self.mutex_);
    if (bytes > self.limit_bytes - self.live_bytes) return nullptr;
    MarkedMemory memory(bytes);
    void* block = static_cast<std::byte*>(memory.region.address) + self.skew;
    self.blocks_.emplace(block, std::move(memory));
    self.live_bytes += bytes;
    self.total_bytes += bytes;
    return block;
  }
  static void Release(void* context, void* block, size_t bytes) {
    auto& self = *static_cast<CountingAllocator*>(context);
    const std::lock_guard lock(self.mutex_);
    const auto mine = self.blocks_.extract(block);
    ASSERT_FALSE(mine.empty());
    EXPECT_EQ(mine.mapped().region.bytes, bytes);
    self.live_bytes -= bytes;
  }

  std::mutex mutex_;
  std::map<void*, MarkedMemory> blocks_;
};

// The parameter is the number of streams.
class CallersMemory : public HybridTest, public ::testing::WithParamInterface<int> {
 protected:
  struct Request {
    Tensor input;
    gs_tensor view = input.view();
    Tensor expected;
  };

  void SetUp() override {
    Build();
    for (Request* request : {&gear_, &dynamic_, &larger_}) request->expected = Infer(*request);
    needed_ = manager_.Statistics(0).gear_totals.fixed_device_bytes;
    manager_.RemoveGraph(0);
  }
  void TearDown() override { manager_.Finalize(); }

  void Build(OptionList options = {}) {
    options.insert(options.end(), {{"gears", "batch=1,sequence=16;batch=2,sequence=4"},
                                   {"ge.compileHybridMode", "1"},
                                   {"streams", StrCat(GetParam())},
                                   {"threads", "1"}});
    manager_.AddGraph(0, source_, options);
    manager_.BuildGraph(0);
  }

  Tensor Infer(const Request& request, const gs_allocators* allocators = nullptr) {
    Outputs outputs;
    const gs_run_memory memory{.struct_size = sizeof(memory), .allocators = allocators};
    manager_.RunGraphIn(0, {&request.view, 1}, memory, outputs.allocator());
    return outputs[0];
  }
  bool IsRight(const Request& request, const gs_allocators* allocators = nullptr) {
    return std::ranges::equal(Infer(request, allocators).bytes(), request.expected.bytes());
  }
  void InferInto(const Request& request, gs_output_buffer& buffer,
                 gs_output_allocator otherwise = {}) {
    manager_.RunGraphIn(0, {&request.view, 1}, {sizeof(gs_run_memory), &buffer, 1}, otherwise);
  }
  static gs_output_buffer BufferOf(const MarkedMemory& memory) {
    return {memory.region.address, memory.region.bytes};
  }

  CountingAllocator at_load_;
  CountingAllocator per_run_;
  std::string content_ = TransformerBlock(kHidden).Serialize();
  gs_model_source source_{.struct_size = sizeof(gs_model_source),
                          .content = content_.data(),
                          .content_bytes = content_.size()};
  Request gear_{Tensor::Random({1, 16, kHidden}, 1)};
  Request dynamic_{Tensor::Random({2, 9, kHidden}, 2)};
  Request larger_{Tensor::Random({3, 100, kHidden}, 3)};
  size_t needed_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Streams, CallersMemory, ::testing::Values(1, 2));

TEST_P(CallersMemory, ContentGivesWhatItsFileGivesAndIsLeftAsItWas) {
  const std::string path = Save(TransformerBlock(kHidden));
  source_ = {.struct_size = sizeof(source_), .path = path.c_str()};
  Build();
  EXPECT_TRUE(IsRight(gear_) && IsRight(dynamic_));
  EXPECT_TRUE(content_ == TransformerBlock(kHidden).Serialize());
}

TEST_P(CallersMemory, TheSourceIsReleasedOnceWhetherOrNotItIsAccepted) {
  int releases = 0;
  source_.release = [](void* count) { ++*static_cast<int*>(count); };
  source_.release_context = &releases;
  Build();
  EXPECT_EQ(releases, 0);
  EXPECT_TRUE(Fails([&] { Build(); }, GS_ALREADY_EXISTS));
  EXPECT_EQ(releases, 1);
  manager_.RemoveGraph(0);
  EXPECT_EQ(releases, 2);
  source_.content_bytes -= 100;
  EXPECT_TRUE(Fails([&] { Build(); }, GS_INVALID_ARGUMENT, {"the model in memory", "cut short"}));
  EXPECT_EQ(releases, 3);
}

TEST_P(CallersMemory, AlwaysExternalLeavesNothingToTheBuiltInAllocator) {
  const OptionList always = {{"always_external_allocator", "1"}};
  EXPECT_TRUE(Fails([&] { Build(always); }, GS_INVALID_ARGUMENT, {"always_external_allocator"}));
  manager_.RemoveGraph(0);
  source_.allocators = &at_load_.set;
  Build(always);
  EXPECT_TRUE(IsRight(gear_) && IsRight(larger_));
  const GraphStatistics seen = manager_.Statistics(0);
  EXPECT_EQ(seen.gear_totals.system_allocations + seen.dynamic_totals.system_allocations, 0);
  EXPECT_GE(at_load_.total_bytes, needed_ + seen.dynamic_totals.peak_bytes);

  const size_t before = at_load_.total_bytes;
  EXPECT_TRUE(IsRight(larger_, &per_run_.set));
  EXPECT_EQ(at_load_.total_bytes, before);
  EXPECT_GE(per_run_.total_bytes, seen.dynamic_totals.peak_bytes);
  manager_.RemoveGraph(0);
  EXPECT_EQ(at_load_.live_bytes, 0);
}

TEST_P(CallersMemory, EachRunChoosesItsAllocatorAndGivesEverythingBack) {
  Build();
  for (CountingAllocator* chosen : {&per_run_, &at_load_, &per_run_}) {
    const size_t before = chosen->total_bytes;
    EXPECT_TRUE(IsRight(larger_));
    EXPECT_EQ(chosen->total_bytes, before);
    EXPECT_TRUE(IsRight(larger_, &chosen->set));
    EXPECT_GE(chosen->total_bytes - before, manager_.Statistics(0).dynamic_totals.peak_bytes);
    EXPECT_EQ(chosen->live_bytes, 0);
  }
}

TEST_P(CallersMemory, ANullOrMisalignedBlockFailsOnlyItsRun) {
  Build();
  const auto run = [&] { Infer(larger_, &per_run_.set); };
  for (const size_t limit : {0, 100000, 200000}) {
    per_run_.limit_bytes = limit;
    EXPECT_TRUE(Fails(run, GS_OUT_OF_MEMORY, {"bytes of", "the caller's allocator"}));
    EXPECT_EQ(per_run_.live_bytes, 0);
  }
  per_run_.limit_bytes = SIZE_MAX;
  per_run_.skew = 8;
  EXPECT_TRUE(Fails(run, GS_INVALID_ARGUMENT, {"not aligned"}));
  per_run_.skew = 0;
  EXPECT_TRUE(IsRight(larger_, &per_run_.set) && IsRight(larger_));
}

TEST_P(CallersMemory, FixedMemoryIsAllocatedOnlyIfNeededAndNotSupplied) {
  source_.allocators = &at_load_.set;
  const MarkedMemory supplied(needed_);
  const gs_region none{};
  for (const gs_region* region :
       {&none, static_cast<const gs_region*>(nullptr), &supplied.region}) {
    source_.fixed_device_memory = region;
    Build();
    EXPECT_EQ(at_load_.live_bytes >= needed_, region == nullptr);
    EXPECT_EQ(manager_.Statistics(0).gear_totals.fixed_device_bytes, needed_);
    // Without a region of its own, the workspace moves between these.
    EXPECT_TRUE(IsRight(gear_) && IsRight(gear_, &per_run_.set) && IsRight(gear_));
    EXPECT_EQ(supplied.untouched(), region != &supplied.region);
    manager_.RemoveGraph(0);
  }
}

TEST_P(CallersMemory, AnUnfitRegionIsRefused) {
  const MarkedMemory memory(needed_);
  auto* const address = static_cast<std::byte*>(memory.region.address);
  for (const auto& [region, cause] : {std::pair{gs_region{address + 8, needed_}, StrCat("aligned")},
                                      {{address, 0}, "no size"},
                                      {{address, needed_ - 1}, StrCat(needed_, " are needed")}}) {
    source_.fixed_device_memory = &region;
    EXPECT_TRUE(Fails([&] { Build(); }, GS_INVALID_ARGUMENT, {"fixed device memory", cause}));
  }
  EXPECT_TRUE(memory.untouched());
}

TEST_P(CallersMemory, RunsThatShareARegionTakeTurns) {
  const MarkedMemory memory(needed_);
  source_.fixed_device_memory = &memory.region;
  Build();
  std::vector<Request> requests(3);
  for (uint32_t i = 0; i < requests.size(); ++i) {
    requests[i] = {Tensor::Random({1, 16, kHidden}, 10 + i)};
    requests[i].expected = Infer(requests[i]);
  }
  std::vector<std::jthread> callers;
  callers.reserve(requests.size());
  for (const Request& request : requests) {
    callers.emplace_back([&] {
      for (int run = 0; run < 200; ++run) ASSERT_TRUE(IsRight(request));
    });
  }
  callers.clear();

  const gs_output_allocator reentrant{
      this, [](void* self, size_t, gs_type, const gs_shape*, size_t) -> void* {
        auto& test = *static_cast<decltype(this)>(self);
        EXPECT_TRUE(Fails([&] { test.Infer(test.gear_); }, GS_FAILED_PRECONDITION, {"in use"}));
        return nullptr;
      }};
  EXPECT_TRUE(Fails([&] { manager_.RunGraph(0, {&gear_.view, 1}, reentrant); }, GS_OUT_OF_MEMORY));
  EXPECT_TRUE(IsRight(gear_));
  manager_.RemoveGraph(0);
}

TEST_P(CallersMemory, AShortBufferFallsBackUnlessZeroCopyIsAskedFor) {
  for (const bool zero_copy : {false, true}) {
    Build({{"always_zero_copy", zero_copy ? "1" : "0"}});
    for (const Request* request : {&gear_, &dynamic_}) {
      const MarkedMemory memory(request->expected.bytes().size());
      gs_output_buffer buffer = BufferOf(memory);
      --buffer.bytes;
      Outputs otherwise;
      const auto run = [&] { InferInto(*request, buffer, otherwise.allocator()); };
      if (zero_copy) {
        EXPECT_TRUE(Fails(run, GS_OUT_OF_RANGE, {"output 0", StrCat("has ", buffer.bytes)}));
        EXPECT_TRUE(Fails([&] { Infer(*request); }, GS_INVALID_ARGUMENT, {"always_zero_copy"}));
      } else {
        run();
        EXPECT_TRUE(std::ranges::equal(otherwise[0].bytes(), request->expected.bytes()));
      }
      EXPECT_TRUE(memory.untouched());
      EXPECT_EQ(buffer.shape, request->expected.shape());
      ++buffer.bytes;
      InferInto(*request, buffer);
      EXPECT_TRUE(std::ranges::equal(memory.content(), request->expected.bytes()));
    }
    manager_.RemoveGraph(0);
  }
}

TEST_P(CallersMemory, ATrustedShapeSavesInferenceAndAWrongOneIsRefused) {
  std::map<bool, uint64_t> inferences;
  for (const bool trusts : {false, true}) {
    Build({{"trust_shape_on_out_tensor", trusts ? "1" : "0"}});
    for (const Request* request : {&dynamic_, &larger_, &dynamic_, &larger_, &gear_}) {
      const MarkedMemory memory(request->expected.bytes().size());
      gs_output_buffer buffer = BufferOf(memory);
      buffer.shape = request->expected.shape();
      InferInto(*request, buffer);
      EXPECT_TRUE(std::ranges::equal(memory.content(), request->expected.bytes()));
    }
    inferences[trusts] = manager_.Statistics(0).dynamic_totals.shape_inferences;
    if (!trusts) manager_.RemoveGraph(0);
  }
  EXPECT_EQ(inferences[true], inferences[false] - 2);

  for (const Request* request : {&gear_, &larger_, &larger_}) {
    const MarkedMemory memory(request->expected.bytes().size());
    gs_output_buffer buffer = BufferOf(memory);
    buffer.shape = dynamic_.expected.shape();
    EXPECT_TRUE(
        Fails([&] { InferInto(*request, buffer); }, GS_INVALID_ARGUMENT, {"given the shape"}));
    EXPECT_TRUE(memory.untouched());
  }
}

TEST_P(CallersMemory, AnAsynchronousRunUsesThemToo) {
  Build();
  const MarkedMemory memory(larger_.expected.bytes().size());
  gs_output_buffer buffer = BufferOf(memory);
  const gs_run_memory callers{sizeof(callers), &buffer, 1, &per_run_.set};
  std::promise<gs_tensor> output;
  const auto done = [&](OwnedStatus status, gs_route, std::span<const gs_tensor> outputs) {
    EXPECT_EQ(per_run_.live_bytes, 0);
    output.set_value(status == nullptr ? outputs[0] : gs_tensor{});
  };
  manager_.RunGraphAsync(0, {&larger_.view, 1}, done, {}, &callers);
  const gs_tensor result = output.get_future().get();
  manager_.Finalize();
  EXPECT_EQ(gs_memory_address(result.memory), buffer.data);
  EXPECT_EQ(result.shape, larger_.expected.shape());
  EXPECT_TRUE(std::ranges::equal(memory.content(), larger_.expected.bytes()));
  EXPECT_GT(per_run_.total_bytes, 0);
}

}  // namespace
}  // namespace gs::hybrid
