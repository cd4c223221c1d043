// The kernels that draw random numbers. With a seed they use the engine and the distributions of
// the C++ library as ONNX Runtime does, and so give its numbers.
#include "gearshift/ops/random/random.hpp"

#include <unistd.h>

#include <random>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

struct SeededStream {
  explicit SeededStream(uint32_t seed) : engine(seed), next_seed(seed) {}

  std::mutex turn;  // Concurrent runs each get a whole stretch of the stream.
  std::minstd_rand0 engine;
  uint32_t next_seed;
};

// Steele, Lea and Flood's SplitMix64. The library's engines are slower, or repeat after 2^31 draws.
class SplitMix {
 public:
  using result_type = uint32_t;

  explicit SplitMix(uint64_t seed) : state_(Mix(seed)) {}

  static constexpr uint32_t min() { return 0; }
  static constexpr uint32_t max() { return UINT32_MAX; }
  uint32_t operator()() { return static_cast<uint32_t>(Mix(state_ += 0x9E3779B97F4A7C15) >> 32); }

 private:
  static uint64_t Mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
};

// Plain data.
class RandomSource {
 public:
  enum class Advance : uint8_t { kContinues, kTakesNextSeed };

  template <typename Seed>
  explicit RandomSource(std::optional<Seed> seed, Advance advance = Advance::kContinues)
      : is_seeded_(seed.has_value()),
        advance_(advance),
        seed_(static_cast<uint32_t>(Convert<int64_t>(seed.value_or(0)))) {}

  // Calls draw(engine, range) for ranges that cover the items. Without a seed each range has an
  // engine of its own, so neither threads, runs nor forked processes share anything.
  template <typename Draw>
  void ForEachRange(const Launch& launch, size_t items, size_t grain, const Draw& draw) const {
    Device& device = Device::From(launch.device());
    if (!is_seeded_) {
      uint64_t entropy = 0;
      if (getentropy(&entropy, sizeof(entropy)) != 0)
        Fail(GS_FAILED, "the system gives no entropy");
      return device.ParallelRanges(items, grain, [&](size_t begin, size_t end) {
        SplitMix engine(entropy + begin);
        draw(engine, Interval{begin, end});
      });
    }
    auto& stream = device.node_states().Obtain<SeededStream>(launch.index(), seed_);
    const std::scoped_lock lock(stream.turn);
    if (advance_ == Advance::kTakesNextSeed) stream.engine.seed(stream.next_seed++);
    draw(stream.engine, Interval{0, items});
  }

 private:
  bool is_seeded_;
  Advance advance_;
  uint32_t seed_;
};

constexpr size_t kDrawsPerThread = 2048;

// Writes value(i) to each of these elements, in the tensor's type.
template <typename Value>
void WriteEach(const gs_tensor& y, Interval range, const Value& value) {
  std::array<decltype(value(0)), 256> values;
  for (size_t first = range.begin; first < range.end; first += values.size()) {
    const size_t count = std::min(values.size(), range.end - first);
    for (size_t i = 0; i < count; ++i) values[i] = value(first + i);
    ConvertElements(kTypeOf<decltype(value(0))>, values.data(), y.type,
                    Data<std::byte>(y) + first * ElementBytes(y.type), count);
  }
}

struct RandomTensorKernel {
  explicit RandomTensorKernel(Node node) : op(node), source(op.seed) {}

  void Run(const Launch& launch) const {
    if (launch.output(0).type == GS_FLOAT64) return Fill<double>(launch);
    Fill<float>(launch);
  }

  template <typename T>
  void Fill(const Launch& launch) const {
    const gs_tensor& y = launch.output(0);
    source.ForEachRange(
        launch, ElementCount(y.shape), kDrawsPerThread, [&](auto& engine, Interval range) {
          std::normal_distribution<T> normal;
          std::uniform_real_distribution<T> uniform;
          const T spread = op.is_normal ? op.second : T{op.second} - op.first;
          WriteEach(y, range, [&](size_t) -> T {
            return (op.is_normal ? normal(engine) : uniform(engine)) * spread + op.first;
          });
        });
  }

  ops::RandomTensor op;
  RandomSource source;
};

struct BernoulliKernel {
  explicit BernoulliKernel(Node node) : source(ops::Bernoulli(node).seed) {
    RequireKernelType(Reals{}, node);
  }

  void Run(const Launch& launch) const {
    WithType(Reals{}, launch.input(0).type, [&]<typename T>(T) {
      const std::span chances = Elements<const T>(launch.input(0));
      source.ForEachRange(launch, chances.size(), kDrawsPerThread,
                          [&](auto& engine, Interval range) {
                            std::uniform_real_distribution<T> uniform;
                            WriteEach(launch.output(0), range,
                                      [&](size_t i) { return uniform(engine) < chances[i]; });
                          });
    });
  }

  RandomSource source;
};

struct MultinomialKernel {
  explicit MultinomialKernel(Node node) : source(ops::Multinomial(node).seed) {
    RequireKernelType(Reals{}, node);
  }

  // The plan is the number of classes.
  size_t Prepare(const Launch& launch, size_t& workspace_bytes) const {
    workspace_bytes = ElementCount(launch.input(0).shape) * sizeof(double);
    return static_cast<size_t>(launch.input(0).shape.sizes[1]);
  }

  void Run(const Launch& launch, size_t classes) const {
    const gs_tensor& x = launch.input(0);
    const gs_tensor& y = launch.output(0);
    const auto samples = static_cast<size_t>(y.shape.sizes[1]);
    const auto draw = [&](auto& engine, Interval rows) {
      const std::span totals(
          static_cast<double*>(gs_memory_address(launch.workspace())) + rows.begin * classes,
          classes);
      std::uniform_real_distribution<double> uniform;
      for (size_t row = rows.begin; row < rows.end; ++row) {
        ConvertElements(x.type, Data<std::byte>(x) + row * classes * ElementBytes(x.type),
                        GS_FLOAT64, totals.data(), classes);
        AccumulateChances(totals);
        WriteEach(y, {row * samples, (row + 1) * samples}, [&](size_t) -> int64_t {
          return std::upper_bound(totals.begin(), totals.end() - 1,
                                  uniform(engine) * totals.back()) -
                 totals.begin();
        });
      }
    };
    source.ForEachRange(launch, static_cast<size_t>(x.shape.sizes[0]),
                        DivideUp(kDrawsPerThread, classes + samples), draw);
  }

  // A logit that is not finite has no chance.
  static void AccumulateChances(std::span<double> logits) {
    double largest = std::numeric_limits<double>::lowest();
    for (const double logit : logits) {
      if (std::isfinite(logit)) largest = std::max(largest, logit);
    }
    double total = 0;
    for (double& logit : logits) {
      if (std::isfinite(logit)) total += std::exp(logit - largest);
      logit = total;
    }
  }

  RandomSource source;
};

struct DropoutKernel {
  explicit DropoutKernel(Node node)
      : source(ops::Dropout(node).seed, RandomSource::Advance::kTakesNextSeed) {
    if (node.HasInput(ops::Dropout::kTraining)) RequireKernelType(Reals{}, node);
  }

  void Run(const Launch& launch) const {
    const bool trains = launch.HasInput(ops::Dropout::kTraining) &&
                        FirstAsDouble(launch.input(ops::Dropout::kTraining)) != 0;
    const double ratio = launch.HasInput(ops::Dropout::kRatio)
                             ? FirstAsDouble(launch.input(ops::Dropout::kRatio))
                             : 0.5;
    if (trains && ratio != 0) {
      Require(ratio > 0 && ratio < 1, "ratio is ", ratio, ", but must be at least 0 and below 1");
      return WithType(Reals{}, launch.input(ops::Dropout::kData).type,
                      [&]<typename T>(T) { Drop<T>(launch, static_cast<float>(ratio)); });
    }
    Device& device = Device::From(launch.device());
    CopyTensor(device, launch.input(ops::Dropout::kData), launch.output(0));
    if (!launch.HasOutput(ops::Dropout::kMask)) return;
    FillTensor(device, launch.output(ops::Dropout::kMask),
               ElementOf(launch.output(ops::Dropout::kMask).type, 1).data());
  }

  template <typename T>
  void Drop(const Launch& launch, float ratio) const {
    const std::span x = Elements<const T>(launch.input(ops::Dropout::kData));
    T* y = Data<T>(launch.output(0));
    bool* mask = launch.HasOutput(ops::Dropout::kMask)
                     ? Data<bool>(launch.output(ops::Dropout::kMask))
                     : nullptr;
    source.ForEachRange(launch, x.size(), kDrawsPerThread, [&](auto& engine, Interval range) {
      std::uniform_real_distribution<float> uniform;
      for (size_t i = range.begin; i < range.end; ++i) {
        const bool keeps = uniform(engine) >= ratio;
        y[i] = static_cast<T>(keeps) * x[i] / (1 - ratio);
        if (mask != nullptr) mask[i] = keeps;
      }
    });
  }

  RandomSource source;
};

}  // namespace

void AddRandomKernels(OperatorSet& set) {
  for (const char* op :
       {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}) {
    set.AddKernel<RandomTensorKernel>("cpu", "", op);
  }
  set.AddKernel<BernoulliKernel>("cpu", "", "Bernoulli");
  set.AddKernel<MultinomialKernel>("cpu", "", "Multinomial");
  set.AddKernel<DropoutKernel>("cpu", "", "Dropout");
}

}  // namespace gs::cpu::general
