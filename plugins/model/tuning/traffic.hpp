// The shapes of a model's requests, and how often each arrives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "gearshift/cpp/error.hpp"
#include "tensors/open_sizes.hpp"

namespace gs::model {

struct Arrivals {
  uint64_t count = 0;
  uint64_t in_order = 0;  // Those of which the request before is known.
  uint64_t repeats = 0;   // Those of them that had its shapes.
};

class Traffic {
 public:
  static constexpr uint64_t kMaxRequests = uint64_t{1} << 53;

  // A list that people made does not say how many were repeats.
  void Add(const OpenSizes& sizes, uint64_t count, std::optional<uint64_t> repeats = {}) {
    Require(count <= kMaxRequests - requests_, "the counts add up to more than the limit, 2^53");
    Require(repeats.value_or(0) <= count, "there are more repeats than requests");
    if (count == 0) return;
    requests_ += count;
    Arrivals& arrivals = shapes_[sizes];
    arrivals.count += count;
    arrivals.in_order += repeats ? count : 0;
    arrivals.repeats += repeats.value_or(0);
  }

  uint64_t requests() const { return requests_; }
  size_t distinct_shapes() const { return shapes_.size(); }
  const Arrivals& at(const OpenSizes& sizes) const { return shapes_.at(sizes); }

  // Of all requests.
  double Share(const OpenSizes& sizes) const {
    return static_cast<double>(at(sizes).count) / static_cast<double>(requests_);
  }

  // How many of a shape's requests follow one of the same shape, from 0 to 1. Where the order is
  // unknown, it is taken to be random.
  double RepeatRate(const OpenSizes& sizes) const {
    const auto [count, in_order, repeats] = at(sizes);
    const double by_chance = static_cast<double>(count - in_order) * Share(sizes);
    return (static_cast<double>(repeats) + by_chance) / static_cast<double>(count);
  }

  std::vector<OpenSizes> CommonestFirst() const {
    std::multimap<uint64_t, const OpenSizes*, std::greater<>> ranked;
    for (const auto& [sizes, arrivals] : shapes_) ranked.emplace(arrivals.count, &sizes);
    std::vector<OpenSizes> shapes;
    shapes.reserve(ranked.size());
    for (const auto& [count, sizes] : ranked) shapes.push_back(*sizes);
    return shapes;
  }

 private:
  std::map<OpenSizes, Arrivals> shapes_;
  uint64_t requests_ = 0;
};

}  // namespace gs::model
