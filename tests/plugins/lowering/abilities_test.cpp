// The example backend's five abilities: that runs really use each, and get the CPU's results.
#include "gearshift/cpp/abilities.hpp"

#include <deque>
#include <map>
#include <random>
#include <set>

#include "gearshift/cpp/hybrid.hpp"
#include "interface.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

// Stands between lowering and the backend. One at a time, since C functions must find it.
struct Spy {
  static inline Spy* current = nullptr;

  explicit Spy(Host real_host)
      : real(real_host),
        backend(real.Acquire<gs_backend>("backend.toy", "1", GS_BACKEND_ID)),
        abilities(*real.Acquire<gs_abilities>("abilities.toy", "1", GS_ABILITIES_ID).table),
        host(*real.table()),
        spied_backend(*backend.table),
        spied_abilities(abilities) {
    current = this;
    host.acquire = Acquire;
    WatchBackend();
    WatchAbilities();
  }

  static gs_status* Acquire(const gs_host*, const char* name, const char* version, const char* id,
                            gs_feature* out) {
    static gs_negotiator negotiator;
    static decltype(negotiator.is_support_feature) ask;
    const gs_host* table = current->real.table();
    if (gs_status* failure = table->acquire(table, name, version, id, out)) return failure;
    if (name == std::string_view("backend.toy")) out->table = &current->spied_backend;
    if (name == std::string_view("abilities.toy")) out->table = &current->spied_abilities;
    if (name != std::string_view("feature.negotiator")) return nullptr;
    negotiator = *static_cast<const gs_negotiator*>(out->table);
    ask = negotiator.is_support_feature;
    negotiator.is_support_feature = [](void* self, const char* of, const char* feature,
                                       gs_feature_decision* decision) {
      return ask(self, of, current->refused.contains(feature) ? "-" : feature, decision);
    };
    out->table = &negotiator;
    return nullptr;
  }

  void WatchBackend() {
    spied_backend.upload = [](gs_stream* stream, const void* source, size_t bytes, gs_memory to) {
      current->CountTransfer(source);
      return current->backend->upload(stream, source, bytes, to);
    };
    spied_backend.download = [](gs_stream* stream, gs_memory from, size_t bytes, void* target) {
      current->CountTransfer(target);
      return current->backend->download(stream, from, bytes, target);
    };
  }

  void WatchAbilities() {
    spied_abilities.backend = &spied_backend;
    spied_abilities.copy = [](gs_stream* stream, gs_memory from, size_t bytes, gs_memory to) {
      ++current->calls.copies;
      return current->abilities.copy(stream, from, bytes, to);
    };
    spied_abilities.fill = [](gs_stream* stream, gs_memory to, size_t bytes, uint8_t value) {
      ++current->calls.fills;
      return current->abilities.fill(stream, to, bytes, value);
    };
    spied_abilities.allocate_pinned = [](gs_device* device, size_t bytes, void** out) {
      gs_status* failure = current->abilities.allocate_pinned(device, bytes, out);
      current->pinned[reinterpret_cast<uintptr_t>(*out)] = bytes;
      return failure;
    };
    spied_abilities.release_pinned = [](gs_device* device, void* address, size_t bytes) {
      current->pinned.erase(reinterpret_cast<uintptr_t>(address));
      current->abilities.release_pinned(device, address, bytes);
    };
    spied_abilities.end_recording = [](gs_stream* stream, gs_recorded_work** out) {
      ++current->calls.recordings;
      ++current->live_recordings;
      return current->abilities.end_recording(stream, out);
    };
    spied_abilities.destroy_recording = [](gs_recorded_work* recording) {
      --current->live_recordings;
      current->abilities.destroy_recording(recording);
    };
    spied_abilities.replay = [](gs_stream* stream, gs_recorded_work* recording) {
      ++current->calls.replays;
      return current->abilities.replay(stream, recording);
    };
  }

  void CountTransfer(const void* host_side) {
    const auto holds = [address = reinterpret_cast<uintptr_t>(host_side)](const auto& block) {
      return address - block.first < block.second;
    };
    ++(std::ranges::any_of(pinned, holds) ? calls.pinned_transfers : calls.plain_transfers);
  }

  struct Calls {
    int plain_transfers, pinned_transfers, copies, fills, recordings, replays;
  };

  Host real;
  Feature<gs_backend> backend;
  gs_abilities abilities;
  gs_host host;
  gs_backend spied_backend;
  gs_abilities spied_abilities;
  std::set<std::string> refused;  // By the negotiator.
  std::map<uintptr_t, size_t> pinned;
  int live_recordings = 0;
  Calls calls{};
};

// What a program that keeps tensors on the device has of its own.
class CallersDevice {
 public:
  explicit CallersDevice(Feature<gs_backend> backend) : backend_(backend) {
    const gs_option streams{"toy.streams", "4"};
    Check(backend->open(backend.self, {&streams, 1}, &device_));
    Check(backend->create_stream(device_, &stream_));
  }
  ~CallersDevice() {
    backend_->destroy_stream(stream_);
    for (const auto& [handle, bytes] : blocks_) backend_->release(device_, handle, bytes);
    backend_->close(device_);
  }

  gs_output_buffer Buffer(size_t bytes) {
    void* handle = nullptr;
    Check(backend_->allocate(device_, bytes, &handle));
    blocks_[handle] = bytes;
    return {handle, bytes};
  }

  gs_tensor Put(const TestTensor& tensor, size_t offset = 0) {
    const auto bytes = tensor.bytes();
    const gs_memory memory{Buffer(offset + bytes.size()).data, offset};
    Check(backend_->upload(stream_, bytes.data(), bytes.size(), memory));
    Check(backend_->synchronize(stream_));
    return {tensor.type(), GS_TENSOR_ON_DEVICE, tensor.shape(), memory};
  }

  std::vector<float> Get(const gs_output_buffer& buffer) {
    std::vector<float> values(ElementCount(buffer.shape));
    Check(backend_->download(stream_, {buffer.data, 0}, values.size() * 4, values.data()));
    Check(backend_->synchronize(stream_));
    return values;
  }

 private:
  Feature<gs_backend> backend_;
  gs_device* device_ = nullptr;
  gs_stream* stream_ = nullptr;
  std::map<void*, size_t> blocks_;
};

class AbilitiesTest : public LoweringTest {
 protected:
  static constexpr int64_t kRows = 6;
  static constexpr int64_t kWidth = 8;
  static constexpr size_t kBytes = kRows * kWidth * sizeof(float);

  AbilitiesTest() : LoweringTest({EXAMPLES_FOLDER}) {}
  ~AbilitiesTest() override {
    EXPECT_EQ(spy_.live_recordings, 0);
    EXPECT_EQ(spy_.pinned.size(), 0);
  }

  // Sums and rows of a table are exact on any backend.
  std::string Embed() {
    const std::string table = model_.Constant(TestTensor::Random({5, kWidth}, 1));
    const std::string ids = model_.Input("ids", {"n"}, GS_INT64);
    return Shift(model_.Node({.op = "Gather", .inputs = {table, ids}, .name = "lookup"}));
  }
  std::string Shift(const std::string& x, const std::string& name = "") {
    const std::string shift = model_.Constant(TestTensor::Random({kWidth}, ++seed_));
    return name.empty() ? model_.Op("Add", {x, shift}) : model_.Node({"Add", {x, shift}, {name}});
  }
  TestTensor Ids(int64_t count = kRows) {
    testing::Sizes ids(count);
    for (int64_t& id : ids) id = static_cast<int64_t>(random_() % 5);
    return TestTensor::Ints(ids);
  }

  ProgramHandle Build(const Gears& gears, std::vector<gs_option> options = {}) {
    options.insert(options.begin(), {{"backend", "toy"}, {"threads", "2"}});
    const std::string path = model_.Save(folder_ / "model.onnx");
    gs_model_source source = source_;
    source.path = path.c_str();
    gs_model* model = nullptr;
    Check(kInterface.open_model(&spy_.host, &source, {options.data(), options.size()}, &model));
    return Compile({model, kInterface.close_model}, gears);
  }

  // The calls are counted from here on.
  ExecutorHandle Start(const Gears& gears, std::vector<gs_option> options = {}) {
    on_cpu_ = Load(Compile(Open(model_)));
    ExecutorHandle executor = Load(Build(gears, std::move(options)));
    spy_.calls = {};
    return executor;
  }

  // The tensors are kept, so that each run's lie elsewhere.
  void ExpectTheCpusResults(const ExecutorHandle& executor, int runs, int64_t rows = kRows) {
    for (int run = 0; run < runs; ++run) {
      const auto& inputs = kept_.emplace_back(std::vector{Ids(rows)});
      const auto& outputs = kept_.emplace_back(Infer(executor, inputs));
      ASSERT_EQ(outputs[0].values<float>(), Infer(on_cpu_, inputs)[0].values<float>()) << run;
    }
  }

  static void RunInto(const ExecutorHandle& executor, std::vector<gs_tensor> inputs,
                      std::span<gs_output_buffer> buffers) {
    const gs_run_memory memory{sizeof(memory), buffers.data(), buffers.size()};
    Check(kInterface.run_in(executor.get(), 0, inputs.data(), inputs.size(), {}, &memory));
  }

  const Gears by_ids_{{{kRows}}};
  const Gears by_rows_{{{kRows, kWidth}}};
  Spy spy_{watched_.host()};
  const Spy::Calls& calls_ = spy_.calls;
  CallersDevice device_{spy_.backend};
  testing::ModelBuilder model_;
  ExecutorHandle on_cpu_;
  std::deque<std::vector<TestTensor>> kept_;
  std::mt19937 random_{1};
  uint32_t seed_ = 1;
};

TEST_F(AbilitiesTest, FillZeroesStateWithNoUpload) {
  const std::vector<testing::Attribute> form = {{"shape", testing::Sizes{kRows, kWidth}},
                                                {"dtype", int64_t{GS_FLOAT32}}};
  const std::string state = model_.Node({.op = "State", .attributes = form, .domain = "gearshift"});
  model_.Output(model_.Op("Add", {model_.Input("x", {kRows, kWidth}), state}));
  const TestTensor x = TestTensor::Random({kRows, kWidth}, 1);
  for (const int fills : {1, 0}) {
    spy_.calls = {};
    const ExecutorHandle executor = Load(Build({}));
    EXPECT_EQ(calls_.fills, fills);
    EXPECT_EQ(calls_.plain_transfers, 1 - fills);
    EXPECT_EQ(Infer(executor, {x})[0].values<float>(), x.values<float>());
    spy_.refused = {GS_FEATURE_DEVICE_FILL};
  }
}

TEST_F(AbilitiesTest, PinnedMemoryStagesAllButLargeTransfers) {
  model_.Output(Embed());
  const ExecutorHandle executor = Start({});
  ExpectTheCpusResults(executor, 3);
  EXPECT_EQ(calls_.pinned_transfers, 6);
  EXPECT_EQ(calls_.plain_transfers, 0);
  ExpectTheCpusResults(executor, 1, 140000);  // The ids fit, and their rows do not.
  EXPECT_EQ(calls_.pinned_transfers, 7);
  EXPECT_EQ(calls_.plain_transfers, 1);
}

TEST_F(AbilitiesTest, AGearIsRecordedOnceThoughTheCallersBuffersMove) {
  model_.Output(Embed());
  ExpectTheCpusResults(Start(by_ids_), 20);
  EXPECT_EQ(calls_.recordings, 1);
  EXPECT_EQ(calls_.replays, 19);
  EXPECT_EQ(calls_.pinned_transfers, 4);  // The first run's, and those in the recording.
  EXPECT_EQ(calls_.plain_transfers, 0);
}

TEST_F(AbilitiesTest, AnyChoiceOfAbilitiesGivesTheCpusResults) {
  model_.Output(Shift(Shift(model_.Op("Neg", {Embed()}))));
  for (const int pins : {0, 1}) {
    for (const int replays : {0, 1}) {
      spy_.refused = {pins != 0 ? "" : GS_FEATURE_PINNED_MEMORY,
                      replays != 0 ? "" : GS_FEATURE_REPLAY};
      ExpectTheCpusResults(Start(by_ids_), 5);
      EXPECT_EQ(calls_.recordings, 2 * replays);  // On either side of the CPU's node.
      EXPECT_EQ(calls_.replays, 8 * replays);
      EXPECT_EQ(calls_.plain_transfers, 20 * (1 - pins));
    }
  }
  EXPECT_EQ(watched_.log().find("is off"), std::string::npos);
}

TEST_F(AbilitiesTest, ABackendThatFallsShortRunsWithout) {
  model_.Output(Embed());
  spy_.spied_abilities.allocate_pinned = [](gs_device*, size_t, void**) {
    return gs_status_new(GS_OUT_OF_MEMORY, "none left");
  };
  spy_.spied_abilities.end_recording = [](gs_stream* stream, gs_recorded_work** out) {
    ++Spy::current->calls.recordings;
    Check(Spy::current->abilities.end_recording(stream, out));
    Spy::current->abilities.destroy_recording(*out);
    return gs_status_new(GS_UNSUPPORTED, "not this work");
  };
  ExpectTheCpusResults(Start(by_ids_), 5);
  EXPECT_EQ(calls_.plain_transfers, 10);
  EXPECT_EQ(calls_.recordings, 1);

  spy_.spied_abilities.replay = nullptr;
  ExpectTheCpusResults(Start(by_ids_), 3);
  EXPECT_THAT(watched_.log(), Mentions("Replay is off, since abilities.toy lacks a function"));
  spy_.spied_abilities.backend = spy_.backend.table;
  ExpectTheCpusResults(Start(by_ids_), 3);
  EXPECT_THAT(watched_.log(), Mentions("abilities.toy belongs to another copy"));
}

TEST_F(AbilitiesTest, AFailureInAReplayNamesItsNodeAndTheNextRunWorks) {
  model_.Output(Embed());
  const ExecutorHandle executor = Start(by_ids_);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(ErrorOf(GS_INVALID_ARGUMENT,
                      [&] { Infer(executor, {TestTensor::Ints({0, 1, 7, 0, 0, 0})}); }),
              "node 'lookup' (Gather): index 7 is outside 5 rows");
    ExpectTheCpusResults(executor, 1);
  }
  EXPECT_EQ(calls_.replays, 5);
}

TEST_F(AbilitiesTest, ACancelledRunStopsBeforeItsNextReplay) {
  model_.Output(Shift(model_.Op("Neg", {Embed()})));
  const ExecutorHandle executor = Start(by_ids_);
  ExpectTheCpusResults(executor, 2);
  spy_.calls = {};
  const gs_run_memory memory{.struct_size = sizeof(memory),
                             .is_cancelled = [](void*) { return Spy::current->calls.replays; }};
  const TestTensor ids = Ids();
  const gs_tensor input = ids.view();
  testing::Outputs outputs;
  ErrorOf(GS_CANCELLED, [&] {
    Check(kInterface.run_in(executor.get(), 0, &input, 1, outputs.allocator(), &memory));
  });
  EXPECT_EQ(calls_.replays, 1);
  ExpectTheCpusResults(executor, 2);
  EXPECT_EQ(calls_.replays, 5);
  EXPECT_EQ(calls_.recordings, 0);
}

TEST_F(AbilitiesTest, AReplayFollowsAWorkspaceThatEachRunBrings) {
  model_.Output(Embed());
  const gs_region none{};
  source_.fixed_accelerator_memory = &none;
  const ExecutorHandle executor = Start(by_ids_);
  gs_allocators allocators{.struct_size = sizeof(allocators)};
  allocators.accelerator = {nullptr, [](void* block, size_t) { return block; },
                            [](void*, void*, size_t) {}};
  const std::array blocks = {device_.Buffer(1 << 16), device_.Buffer(1 << 16)};
  for (int run = 0; run < 6; ++run) {
    allocators.accelerator.context = blocks[run % 2].data;
    const gs_run_memory memory{.struct_size = sizeof(memory), .allocators = &allocators};
    const TestTensor ids = Ids();
    const gs_tensor input = ids.view();
    testing::Outputs outputs;
    Check(kInterface.run_in(executor.get(), 0, &input, 1, outputs.allocator(), &memory));
    EXPECT_EQ(outputs[0].values<float>(), Infer(on_cpu_, {ids})[0].values<float>());
  }
  EXPECT_EQ(calls_.recordings, 2);
  EXPECT_EQ(calls_.replays, 4);
}

TEST_F(AbilitiesTest, AnOutputFeedsTheNextRunWithoutLeavingTheDevice) {
  model_.Output(Shift(Shift(model_.Input("x", {"n", kWidth})), "y"));
  for (const Gears& gears : {Gears{}, by_rows_}) {
    const auto executor = Start(gears, {{"device_inputs", "x"}, {"device_outputs", "y"}});
    TestTensor expected = TestTensor::Random({kRows, kWidth}, 9);
    gs_tensor x = device_.Put(expected, /*offset=*/12);
    // Two take turns, and then more than are remembered.
    std::vector<gs_output_buffer> buffers(30);
    for (size_t run = 0; run < buffers.size(); ++run) {
      buffers[run] = run >= 2 && run < 10 ? buffers[run - 2] : device_.Buffer(kBytes);
      RunInto(executor, {x}, std::span(buffers).subspan(run, 1));
      expected = Infer(on_cpu_, {expected})[0];
      ASSERT_EQ(device_.Get(buffers[run]), expected.values<float>()) << run;
      x.memory = {buffers[run].data, 0};
    }
    EXPECT_EQ(calls_.plain_transfers + calls_.pinned_transfers + calls_.copies, 0);
    EXPECT_EQ(calls_.recordings, gears.empty() ? 0 : 2);
    EXPECT_EQ(calls_.replays, gears.empty() ? 0 : 7);
  }
}

TEST_F(AbilitiesTest, AnyValueCanBeAnOutputOnTheDevice) {
  const std::string x = model_.Input("x", {"n", kWidth});
  const std::string sum = Shift(x);
  const std::vector<std::string> values = {
      sum,
      model_.Op("Neg", {x}),  // These two are written in place, and the rest are copied.
      sum,
      x,
      model_.Op("Reshape", {sum, model_.Ints({-1})}),
      model_.Constant(TestTensor::Random({3}, 5))};
  for (size_t i = 0; i < values.size(); ++i) {
    model_.Output(model_.Node({"Identity", {values[i]}, {StrCat("out.", i)}}));
  }
  const std::string cache = folder_ / "cache";
  for (const char* streams : {"1", "2"}) {
    for (const Gears& gears : {Gears{}, by_rows_, by_rows_}) {
      const auto executor = Start(gears, {{"device_inputs", "x"},
                                          {"device_outputs", "out.*"},
                                          {"streams", streams},
                                          {"ge.graph_compiler_cache_dir", cache.c_str()}});
      std::vector<gs_output_buffer> buffers(values.size());
      for (gs_output_buffer& buffer : buffers) buffer = device_.Buffer(kBytes);
      for (uint32_t run = 0; run < 3; ++run) {
        const TestTensor input = TestTensor::Random({kRows, kWidth}, run);
        RunInto(executor, {device_.Put(input)}, buffers);
        const std::vector<TestTensor> expected = Infer(on_cpu_, {input});
        for (size_t i = 0; i < buffers.size(); ++i) {
          EXPECT_EQ(device_.Get(buffers[i]), expected[i].values<float>()) << "output " << i;
        }
        if (run == 0) {
          EXPECT_EQ(calls_.copies, 4);
        }
      }
    }
  }
  const std::vector<gs_option> options = {{"device_outputs", "out.*"},
                                          {"ge.graph_compiler_cache_dir", cache.c_str()}};
  Load(Build({}, options));
  EXPECT_EQ(kInterface.cache_outcome(Build({}, options).get()), GS_CACHE_HIT);
  spy_.refused = {GS_FEATURE_DEVICE_COPY};
  EXPECT_THAT(ErrorOf(GS_UNSUPPORTED, [&] { Build({}, {{"device_outputs", "out.*"}}); }),
              Mentions("must be copied", "lacks the optional feature DeviceCopy"));
}

TEST_F(AbilitiesTest, MemoryOfTheWrongKindOrSizeIsRefused) {
  model_.Output(Shift(model_.Input("x", {"n", kWidth}), "y"));
  const auto executor = Start(by_rows_, {{"device_inputs", "x"}, {"device_outputs", "y"}});
  TestTensor on_host = TestTensor::Random({kRows, kWidth}, 1);
  const gs_tensor good = device_.Put(on_host);
  const auto refusal = [&](gs_tensor input, gs_output_buffer buffer) {
    return ErrorOf(GS_INVALID_ARGUMENT, [&] { RunInto(executor, {input}, {&buffer, 1}); });
  };
  const auto at = [&](gs_memory memory) {
    return gs_tensor{good.type, good.flags, good.shape, memory};
  };
  const gs_output_buffer room = device_.Buffer(kBytes);
  EXPECT_THAT(refusal(on_host.view(), room), Mentions("input 'x'", "device_inputs names it"));
  EXPECT_THAT(refusal(at(on_host.view().memory), room), Mentions("input 'x'", "no block"));
  EXPECT_THAT(refusal(at({good.memory.handle, 4}), room), Mentions("its block has 192"));
  EXPECT_THAT(refusal(device_.Put(on_host, 2), room), Mentions("not aligned"));
  EXPECT_THAT(refusal(good, {on_host.view().memory.handle, kBytes}),
              Mentions("output 0", "no block"));
  EXPECT_THAT(refusal(good, {device_.Buffer(8).data, kBytes}), Mentions("its block has 8"));

  const auto open = [&](const std::vector<gs_option>& options) {
    return [=, this] { Build({}, options); };
  };
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, open({{"device_inputs", "x, X"}})),
              Mentions("option device_inputs", "none named 'X'; did you mean 'x'"));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, open({{"device_outputs", "y"}, {"backend", "cpu"}})),
              Mentions("needs a second backend"));
  spy_.refused = {GS_FEATURE_DEVICE_PORTS};
  EXPECT_THAT(ErrorOf(GS_UNSUPPORTED, open({{"device_outputs", "y"}})), Mentions("DevicePorts"));
}

TEST_F(AbilitiesTest, TheGraphManagerMixesPortsOnTheHostAndOnTheDevice) {
  const std::string sum =
      model_.Node({"Add", {Embed(), model_.Input("past", {"n", kWidth})}, {"present"}});
  model_.Output(sum);
  model_.Output(model_.Op("Neg", {sum}));
  on_cpu_ = Load(Compile(Open(model_)));
  const testing::TestHost host({EXAMPLES_FOLDER});
  GraphManager manager(host);
  manager.AddGraph(0, folder_ / "model.onnx",
                   {{"backend", "toy"},
                    {"gears", StrCat("n=", kRows)},
                    {"device_inputs", "past"},
                    {"device_outputs", "present"}});
  manager.BuildGraph(0);
  for (const int64_t rows : {kRows, kRows - 1}) {
    const TestTensor past = TestTensor::Random({rows, kWidth}, 4);
    const gs_tensor past_on_device = device_.Put(past);
    std::vector<float> negated(rows * kWidth);
    std::array buffers = {device_.Buffer(kBytes),
                          gs_output_buffer{negated.data(), negated.size() * 4}};
    for (int run = 0; run < 4; ++run) {
      const TestTensor ids = Ids(rows);
      const gs_route route = manager.RunGraphIn(0, std::array{ids.view(), past_on_device},
                                                {sizeof(gs_run_memory), buffers.data(), 2});
      EXPECT_EQ(route.path, rows == kRows ? GS_PATH_GEAR : GS_PATH_DYNAMIC);
      const std::vector<TestTensor> expected = Infer(on_cpu_, {ids, past});
      EXPECT_EQ(device_.Get(buffers[0]), expected[0].values<float>());
      EXPECT_EQ(negated, expected[1].values<float>());
    }
  }
}

}  // namespace
}  // namespace gs::lowering
