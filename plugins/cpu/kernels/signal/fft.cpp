#include "kernels/signal/fft.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "backend/machine.hpp"
#include "interval.hpp"

namespace gs::cpu {
namespace {

using Complex = std::complex<double>;

// Without the operator's search for infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

bool IsProductOfRadices(size_t length, const Butterflies& butterflies) {
  for (const Butterfly& butterfly : butterflies) {
    while (length % butterfly.radix == 0) length /= butterfly.radix;
  }
  return length == 1;
}

// Sines are slow, so most roots are the product of two that were computed.
void WriteRoots(size_t count, SplitComplex roots) {
  const double turn = -2 * std::numbers::pi / static_cast<double>(count);
  const auto root = [turn](size_t k) { return std::polar(1.0, turn * static_cast<double>(k)); };
  const auto block = static_cast<size_t>(std::sqrt(static_cast<double>(count)));
  for (size_t k = 0; k < block; ++k) roots.Set(k, root(k));
  for (size_t first = block; first < count; first += block) {
    const Complex base = root(first);
    for (size_t k = 0; k < std::min(block, count - first); ++k) {
      roots.Set(first + k, Times(base, roots[k]));
    }
  }
}

void ScalePoints(SplitComplex data, SplitComplex factors, size_t points, size_t lines) {
  for (size_t point = 0; point < points; ++point) {
    const Complex factor = factors[point];
    for (size_t i = point * lines; i < (point + 1) * lines; ++i)
      data.Set(i, Times(data[i], factor));
  }
}

void ZeroPointsFrom(SplitComplex data, size_t begin, size_t end) {
  std::fill(data.real + begin, data.real + end, 0);
  std::fill(data.imaginary + begin, data.imaginary + end, 0);
}

}  // namespace

Fft::Fft(InstructionSet set, size_t length)
    : butterflies_(&ButterfliesFor(set)), length_(length), padded_(length) {
  if (IsProductOfRadices(length, *butterflies_)) return;
  constexpr size_t kWholeVectors = 8;  // After two passes, even of a lone line.
  padded_ = RoundUp(2 * length, kWholeVectors);
  while (!IsProductOfRadices(padded_, *butterflies_)) padded_ += kWholeVectors;
}

// One more cache line keeps the arrays of a power of two out of each other's cache sets.
size_t Fft::ArrayCount(size_t lines) const {
  constexpr size_t kLine = kCacheLineBytes / sizeof(double);
  return RoundUp(padded_ * lines, kLine) + kLine;
}

size_t Fft::TableCount() const { return convolves() ? 4 * padded_ + 2 * length_ : 2 * padded_; }

Fft::Tables Fft::TablesIn(double* tables) const {
  if (!convolves()) return {.roots = {tables, tables + padded_}};
  double* chirp = tables + 4 * padded_;
  return {{tables, tables + padded_},
          {tables + 2 * padded_, tables + 3 * padded_},
          {chirp, chirp + length_}};
}

void Fft::WriteTables(double* tables, double* scratch) const {
  const auto [roots, filter, chirp] = TablesIn(tables);
  WriteRoots(padded_, roots);
  if (!convolves()) return;

  SplitComplex data = InputIn(scratch, 1);
  SplitComplex spare = InputIn(scratch + 2 * ArrayCount(1), 1);
  WriteRoots(2 * length_, spare);
  ZeroPointsFrom(data, 0, padded_);
  for (size_t k = 0; k < length_; ++k) {
    chirp.Set(k, spare[k * k % (2 * length_)]);
    data.Set(k, std::conj(chirp[k]));
    if (k > 0) data.Set(padded_ - k, data[k]);
  }
  RunPasses(roots, data, spare, 1);
  for (size_t k = 0; k < padded_; ++k) filter.Set(k, data[k] / static_cast<double>(padded_));
}

void Fft::RunPasses(SplitComplex roots, SplitComplex& data, SplitComplex& spare,
                    size_t lines) const {
  size_t count = padded_;
  size_t transforms = 1;
  for (const Butterfly& butterfly : *butterflies_) {
    for (; count % butterfly.radix == 0; transforms *= butterfly.radix) {
      count /= butterfly.radix;
      butterfly.run({data, spare, count, transforms * lines, roots, transforms});
      std::swap(data, spare);
    }
  }
}

SplitComplex Fft::Transform(double* tables, double* scratch, size_t lines) const {
  const auto [roots, filter, chirp] = TablesIn(tables);
  SplitComplex data = InputIn(scratch, lines);
  SplitComplex spare = InputIn(scratch + 2 * ArrayCount(lines), lines);
  if (convolves()) {
    ScalePoints(data, chirp, length_, lines);
    ZeroPointsFrom(data, length_ * lines, padded_ * lines);
    RunPasses(roots, data, spare, lines);
    ScalePoints(data, filter, padded_, lines);
    // Exchanging the parts before and after makes a transform the inverse one.
    std::swap(data.real, data.imaginary);
  }
  RunPasses(roots, data, spare, lines);
  if (convolves()) {
    std::swap(data.real, data.imaginary);
    ScalePoints(data, chirp, length_, lines);
  }
  return data;
}

}  // namespace gs::cpu
