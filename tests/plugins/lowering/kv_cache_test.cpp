// A decoder's cache that stays in one buffer, against the same model with a cache that is copied.
#include <sys/mman.h>
#include <unistd.h>

#include "interface.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kSequences = 2;
constexpr int64_t kCachedHeads = 2;
constexpr int64_t kHeadSize = 64;
constexpr int64_t kTokenWidth = kCachedHeads * kHeadSize;
constexpr int64_t kCapacity = 640;
constexpr int64_t kPromptLength = 600;
constexpr gs_option kInPlace = {"kv_cache_in_place", "1"};

// Its first bytes can be made read-only, so that writing them again would end the test.
class CacheBuffer {
 public:
  static constexpr size_t kTokenBytes = kSequences * kTokenWidth * sizeof(float);
  static constexpr size_t kBytes = kCapacity * kTokenBytes;

  CacheBuffer()
      : data_(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  CacheBuffer(const CacheBuffer&) = delete;
  CacheBuffer& operator=(const CacheBuffer&) = delete;
  ~CacheBuffer() { munmap(data_, kBytes); }

  void Protect(size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    ASSERT_EQ(mprotect(data_, bytes / page * page, PROT_READ), 0);
  }

  gs_tensor Past(int64_t length) const {
    return MakeTensor(GS_FLOAT32, MakeShape({kSequences, kCachedHeads, length, kHeadSize}), data_);
  }
  gs_output_buffer Room() const { return {data_, kBytes}; }

  // As [sequence, head, token, size].
  std::vector<float> FromLengthFirst(int64_t length) const {
    std::vector<float> values;
    for (int64_t head = 0; head < kSequences * kCachedHeads; ++head) {
      for (int64_t token = 0; token < length; ++token) {
        const float* row =
            static_cast<float*>(data_) + token * kSequences * kTokenWidth + head * kHeadSize;
        values.insert(values.end(), row, row + kHeadSize);
      }
    }
    return values;
  }

 private:
  void* data_;
};

enum class Spelling { kTorch, kStandard, kGroupQuery, kMultiHead };

// One layer's attention. Inputs: x, both pasts, seqlens_k and its total. Outputs: y, both presents.
testing::ModelBuilder Decoder(Spelling spelling) {
  testing::ModelBuilder model(23);
  const std::string x = model.Input("x", {kSequences, "tokens", kTokenWidth});
  for (const char* name : {"past_key", "past_value"}) {
    model.Input(name, {kSequences, kCachedHeads, "past", kHeadSize});
  }
  model.Input("last", {kSequences}, GS_INT32);
  model.Input("total", {}, GS_INT32);
  const std::string k = model.Op("Neg", {x});
  const std::string v = model.Op("Abs", {x});
  const std::vector<std::string> outputs = {"y", "present_key", "present_value"};
  const auto by_heads = [&](const std::string& value) {
    return model.Op("Transpose",
                    {model.Op("Reshape", {value, model.Ints({0, 0, kCachedHeads, kHeadSize})})},
                    {{"perm", testing::Sizes{0, 2, 1, 3}}});
  };
  switch (spelling) {
    case Spelling::kTorch: {
      model.Node({"Concat", {"past_key", by_heads(k)}, {"present_key"}, {{"axis", -2}}});
      model.Node({"Concat", {"past_value", by_heads(v)}, {"present_value"}, {{"axis", -2}}});
      const std::string keys =
          model.Op("Transpose", {"present_key"}, {{"perm", testing::Sizes{0, 1, 3, 2}}});
      const std::string weights = model.Op("Softmax", {model.Op("MatMul", {by_heads(x), keys})});
      model.Node({"MatMul", {weights, "present_value"}, {"y"}});
      break;
    }
    case Spelling::kStandard:
      model.Node({"Attention",
                  {x, k, v, "", "past_key", "past_value"},
                  outputs,
                  {{"q_num_heads", kCachedHeads}, {"kv_num_heads", kCachedHeads}}});
      break;
    case Spelling::kGroupQuery:
      model.Node({"GroupQueryAttention",
                  {x, k, v, "past_key", "past_value", "last", "total"},
                  outputs,
                  {{"num_heads", kCachedHeads}, {"kv_num_heads", kCachedHeads}},
                  "com.microsoft"});
      break;
    case Spelling::kMultiHead:
      model.Node({"MultiHeadAttention",
                  {x, k, v, "", "", "", "past_key", "past_value"},
                  outputs,
                  {{"num_heads", kCachedHeads}},
                  "com.microsoft"});
  }
  for (const std::string& name : outputs) model.Output(name);
  return model;
}

class KvCacheTest : public LoweringTest {
 protected:
  // Takes the same step with the cache in the buffers, and with one that is copied.
  void Step(const ExecutorHandle& executor, int64_t added, int64_t past_length,
            const CacheBuffer (&targets)[2]) {
    const auto total = static_cast<int32_t>(copied_[0].sizes()[2] + added);
    const std::vector<TestTensor> inputs = {
        TestTensor::Random({kSequences, added, kTokenWidth}, total), copied_[0], copied_[1],
        TestTensor::Of<int32_t>({kSequences}, {total - 1, total - 1}), TestTensor::Scalar(total)};
    std::vector<gs_tensor> views = Views(inputs);
    views[1] = buffers_[0].Past(past_length);
    views[2] = buffers_[1].Past(past_length);
    std::vector<float> y(inputs[0].count());
    gs_output_buffer rooms[] = {
        {y.data(), y.size() * sizeof(float)}, targets[0].Room(), targets[1].Room()};
    const gs_run_memory memory{sizeof(memory), rooms, std::size(rooms)};
    Check(kInterface.run_in(executor.get(), 0, views.data(), views.size(), {}, &memory));

    const std::vector<TestTensor> expected = Infer(copying_, inputs);
    EXPECT_TRUE(y == expected[0].values<float>()) << "with " << total << " tokens";
    copied_ = {expected[1], expected[2]};
  }

  void Start(Spelling spelling) { copying_ = Load(Compile(Open(Decoder(spelling)))); }

  ExecutorHandle copying_;
  std::vector<TestTensor> copied_{2,
                                  TestTensor(GS_FLOAT32, {kSequences, kCachedHeads, 0, kHeadSize})};
  CacheBuffer buffers_[2];
};

class EachSpelling : public KvCacheTest, public ::testing::WithParamInterface<Spelling> {};

TEST_P(EachSpelling, AStepOnlyAppends) {
  Start(GetParam());
  const ModelHandle model = Open(Decoder(GetParam()), {kInPlace});
  const gs_signature& signature = *kInterface.signature(model.get());
  ASSERT_EQ(signature.kv_cache_count, 2);
  EXPECT_STREQ(signature.inputs[signature.kv_caches[1].input]->name, "past_value");
  EXPECT_STREQ(signature.outputs[signature.kv_caches[1].output]->name, "present_value");

  const ProgramHandle program = Compile(model);
  Step(Load(program), kPromptLength, 0, buffers_);
  const ExecutorHandle executor = Load(program);
  int64_t length = kPromptLength;
  for (const int64_t added : {1, 1, 3, 1}) {
    for (CacheBuffer& buffer : buffers_) buffer.Protect(length * CacheBuffer::kTokenBytes);
    Step(executor, added, length, buffers_);
    length += added;
  }
  EXPECT_LT(Statistics(executor).peak_bytes, CacheBuffer::kBytes / 8);

  const testing::Sizes past = {kSequences, kCachedHeads, length, kHeadSize};
  const Gears gear = {{{kSequences, 1, kTokenWidth}, past, past, {kSequences}, {}}};
  Step(Load(Compile(model, gear)), 1, length++, buffers_);
  EXPECT_TRUE(buffers_[0].FromLengthFirst(length) == copied_[0].values<float>());

  const CacheBuffer others[2];
  Step(executor, 1, length++, others);
  EXPECT_TRUE(others[1].FromLengthFirst(length) == copied_[1].values<float>());
}

INSTANTIATE_TEST_SUITE_P(KvCache, EachSpelling,
                         ::testing::Values(Spelling::kTorch, Spelling::kStandard,
                                           Spelling::kGroupQuery, Spelling::kMultiHead));

TEST_F(KvCacheTest, GroupQueryAttentionSharesABufferOfFullCapacity) {
  Start(Spelling::kGroupQuery);
  const ExecutorHandle executor = Load(Compile(Open(Decoder(Spelling::kGroupQuery))));
  Step(executor, kPromptLength, kCapacity, buffers_);
  for (CacheBuffer& buffer : buffers_) buffer.Protect(kPromptLength * kHeadSize * sizeof(float));
  for (const int64_t added : {1, 2, 1}) Step(executor, added, kCapacity, buffers_);
}

TEST_F(KvCacheTest, AGrowingCacheInOneBufferNeedsTheOption) {
  Start(Spelling::kStandard);
  Step(copying_, 3, 0, buffers_);
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Step(copying_, 1, 3, buffers_); }),
              Mentions("Attention", "needs the option kv_cache_in_place"));
}

TEST_F(KvCacheTest, RefusesAModelThatWouldMisreadItsCache) {
  const auto refusal = [&](const testing::ModelBuilder& model) {
    return ErrorOf(GS_UNSUPPORTED, [&] { Open(model, {kInPlace}); });
  };
  for (const char* name : {"past_key", "present_value"}) {
    testing::ModelBuilder model = Decoder(Spelling::kStandard);
    model.Output(model.Op("Shape", {name}));
    Open(model, {kInPlace});
    model.Output(model.Node({.op = "Relu", .inputs = {name}, .name = "onlooker"}));
    EXPECT_THAT(refusal(model), Mentions("kv_cache_in_place", "onlooker", name));
  }
  testing::ModelBuilder encoder;
  encoder.Output(encoder.Op("Relu", {encoder.Input("x", {4})}));
  EXPECT_THAT(refusal(encoder), Mentions("no attention node of the model takes a past"));
}

}  // namespace
}  // namespace gs::lowering
