// The operators whose output is as long as the data says. They read it on each run.
#pragma once

#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/movement/element_keys.hpp"

namespace gs::ops {

// Compress and Unique choose among the slices of input 0 along an axis or, without the attribute,
// among its elements.
class SliceChoice {
 public:
  // The input as [outer, count, inner], of which `count` are the slices.
  struct Layout {
    size_t outer;
    size_t count;
    size_t inner;
  };

  // The slices in ascending order, equal ones as they came, and where each run of equal ones
  // starts. A last entry closes the last run.
  struct Runs {
    std::vector<size_t> order;
    std::vector<size_t> starts;
  };

  explicit SliceChoice(Attributes given) : axis_(given.OptionalInt("axis")) {}

  // Negative if only a run can tell.
  int64_t SliceCount(const gs_shape& shape) const {
    if (axis_) return shape.sizes[ResolveAxis(*axis_, shape.rank)];
    return IsStatic(shape) ? static_cast<int64_t>(ElementCount(shape)) : GS_UNKNOWN_SIZE;
  }

  gs_shape ShapeOfChosen(gs_shape shape, int64_t chosen) const {
    if (!axis_) return MakeShape({chosen});
    shape.sizes[ResolveAxis(*axis_, shape.rank)] = chosen;
    return shape;
  }

  Layout LayoutOf(const gs_shape& shape) const {
    if (!axis_) return {1, ElementCount(shape), 1};
    const size_t axis = ResolveAxis(*axis_, shape.rank);
    return {ElementCount(shape, 0, axis), ElementCount(shape, axis, axis + 1),
            ElementCount(shape, axis + 1)};
  }

  Runs RunsOfEqual(const gs_tensor& tensor) const {
    const Layout layout = LayoutOf(tensor.shape);
    const size_t width = layout.outer * layout.inner;
    // They take no bytes in a model, but some here.
    constexpr size_t kMaxEmptySlices = size_t{1} << 20;
    RequireSupport(width > 0 || layout.count <= kMaxEmptySlices, "it compares at most ",
                   kMaxEmptySlices, " empty slices, not ", layout.count);
    const std::vector<uint64_t> keys = KeysBySlice(tensor, layout);
    const auto slice = [&](size_t i) { return std::span(keys).subspan(i * width, width); };

    // Hashing finds the equal ones, so that only the first of each is sorted.
    std::unordered_map<std::string_view, size_t> first_with;
    std::vector<size_t> first_of(layout.count);
    std::vector<size_t> firsts;
    std::vector<size_t> tallies(layout.count);
    for (size_t i = 0; i < layout.count; ++i) {
      const std::string_view bytes(reinterpret_cast<const char*>(slice(i).data()),
                                   slice(i).size_bytes());
      first_of[i] = first_with.try_emplace(bytes, i).first->second;
      if (tallies[first_of[i]]++ == 0) firsts.push_back(i);
    }
    std::ranges::sort(firsts, [&](size_t a, size_t b) {
      return std::ranges::lexicographical_compare(slice(a), slice(b));
    });

    Runs runs{.order = std::vector<size_t>(layout.count), .starts = {0}};
    for (const size_t first : firsts) {
      const size_t start = runs.starts.back();
      runs.starts.push_back(start + std::exchange(tallies[first], start));
    }
    for (size_t i = 0; i < layout.count; ++i) runs.order[tallies[first_of[i]]++] = i;
    return runs;
  }

 private:
  static std::vector<uint64_t> KeysBySlice(const gs_tensor& tensor, Layout layout) {
    const ElementKeys elements(tensor);
    std::vector<uint64_t> keys(elements.size());
    for (size_t i = 0, part = 0; i < keys.size(); ++part) {
      for (size_t slice = 0; slice < layout.count; ++slice) {
        uint64_t* to = &keys[(slice * layout.outer + part) * layout.inner];
        for (size_t k = 0; k < layout.inner; ++k) to[k] = elements[i++];
      }
    }
    return keys;
  }

  std::optional<int64_t> axis_;
};

inline int64_t NonZeroCount(Node node, size_t input, size_t limit = SIZE_MAX) {
  if (!node.HasValue(input)) return GS_UNKNOWN_SIZE;
  return static_cast<int64_t>(ElementKeys(node.input(input)).CountNonZero(limit));
}

// A scalar counts as a list of one, as in ONNX Runtime.
struct NonZero {
  static constexpr uint64_t kValueInputs = Inputs({0});

  static void Check(Node node) { RequireArity(node, 1); }

  static void Infer(Node node) {
    const auto rank = static_cast<int64_t>(TypedInput(node, 0, kAllTypes).shape.rank);
    node.SetOutput(0, GS_INT64, MakeShape({std::max<int64_t>(rank, 1), NonZeroCount(node, 0)}));
  }
};

struct Compress {
  enum Input : size_t { kData, kCondition };
  static constexpr uint64_t kValueInputs = Inputs({kCondition});

  explicit Compress(Attributes given) : choice(given) {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const gs_shape& condition = TypedInput(node, kCondition, kBooleans).shape;
    Require(condition.rank == 1, "the condition has shape ", condition, ", but must be a list");
    const int64_t slices = choice.SliceCount(data.shape);
    const int64_t chosen =
        slices < 0 ? GS_UNKNOWN_SIZE : NonZeroCount(node, kCondition, static_cast<size_t>(slices));
    node.SetOutput(0, data.type, choice.ShapeOfChosen(data.shape, chosen));
  }

  SliceChoice choice;
};

struct Unique {
  enum Output : size_t { kFirstPlaces = 1, kInverse, kCounts };
  static constexpr uint64_t kValueInputs = Inputs({0});

  explicit Unique(Attributes given) : choice(given), sorted(given.Flag("sorted", true)) {}

  static void Check(Node node) { RequireArity(node, 1, 0, 4); }

  void Infer(Node node) const {
    const gs_tensor& data = TypedInput(node, 0, kAllTypes);
    const int64_t distinct =
        node.HasValue(0) ? std::ssize(choice.RunsOfEqual(data).starts) - 1 : GS_UNKNOWN_SIZE;
    node.SetOutput(0, data.type, choice.ShapeOfChosen(data.shape, distinct));
    node.SetOutput(kFirstPlaces, GS_INT64, MakeShape({distinct}));
    node.SetOutput(kInverse, GS_INT64, MakeShape({choice.SliceCount(data.shape)}));
    node.SetOutput(kCounts, GS_INT64, MakeShape({distinct}));
  }

  SliceChoice choice;
  bool sorted;
};

}  // namespace gs::ops
