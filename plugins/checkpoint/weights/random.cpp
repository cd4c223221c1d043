#include "weights/random.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "weights/quantise.hpp"

namespace gs::checkpoint {
namespace {

constexpr size_t kPoolWeights = size_t{256} << 10;

uint64_t Scrambled(uint64_t bits) {  // SplitMix64
  bits = (bits + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// The sum of four even draws is near enough to a bell.
float Draw(uint64_t index) {
  constexpr float kScale = 0.02F / 37837;  // Over that sum's deviation.
  int sum = 0;
  for (const int16_t part : std::bit_cast<std::array<int16_t, 4>>(Scrambled(index))) sum += part;
  return static_cast<float>(sum) * kScale;
}

std::vector<std::byte> MakePool(const BlockFormat& format) {
  std::vector<std::byte> pool(format.BytesOf(kPoolWeights));
  if (format.type == BlockType::kMxfp4) {
    constexpr std::byte kExponent{127 - 7};  // Even codes have a deviation of 2.9.
    for (size_t i = 0; i < pool.size(); ++i) {
      pool[i] = i % format.bytes == 0 ? kExponent : static_cast<std::byte>(Scrambled(i));
    }
    return pool;
  }
  std::vector<float> values(kPoolWeights);
  for (size_t i = 0; i < values.size(); ++i) values[i] = Draw(i);
  Quantise(format, values, pool.data());
  return pool;
}

const std::vector<std::byte>& PoolOf(const BlockFormat& format) {
  static std::mutex mutex;
  static std::map<BlockType, std::vector<std::byte>> pools;
  const std::lock_guard lock(mutex);
  std::vector<std::byte>& pool = pools[format.type];
  if (pool.empty()) pool = MakePool(format);
  return pool;
}

class MadeUpRows final : public Recipe {
 public:
  MadeUpRows(const BlockFormat& format, Shape shape, uint64_t seed)
      : Recipe(format, std::move(shape), StrCat("random ", format.name, ' ', seed)), seed_(seed) {}

  bool is_random() const override { return true; }

  // A row is at least two stretches of the pool, so that few rows are equal.
  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    const std::vector<std::byte>& pool = PoolOf(format());
    const size_t blocks = depth() / format().weights;
    const size_t starts = kPoolWeights / format().weights / 2;
    const size_t stretch = std::min((blocks + 1) / 2, starts);
    for (size_t row = first; row < first + count; ++row) {
      for (size_t block = 0; block < blocks; block += stretch) {
        const size_t start = Scrambled(seed_ + row * blocks + block) % starts;
        const size_t length = std::min(stretch, blocks - block) * format().bytes;
        std::memcpy(out, &pool[start * format().bytes], length);
        out += length;
      }
    }
  }

 private:
  uint64_t seed_;
};

}  // namespace

Weight RandomWeight(const BlockFormat& format, Shape shape, const std::string& seed) {
  const uint64_t number = std::hash<std::string>()(seed + ShapeText(shape));
  return std::make_shared<MadeUpRows>(format, std::move(shape), number);
}

}  // namespace gs::checkpoint
