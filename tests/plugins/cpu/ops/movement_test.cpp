// The kernels that move or generate elements, against plain loops over coordinates.
#include "expectations.hpp"

namespace gs::cpu::test {
namespace {

// Runs the check on random data of each element size, and once on enough of it for threads.
void ForRandomData(const std::function<void(const HostTensor&, std::mt19937&)>& check) {
  std::mt19937 random(1);
  const auto make = [&](gs_type type, const Sizes& sizes) {
    HostTensor tensor = HostTensor::Blank(type, sizes);
    for (std::byte& byte : tensor.bytes) byte = static_cast<std::byte>(random());
    return tensor;
  };
  for (int trial = 0; trial < 12; ++trial) {
    for (const gs_type type : {GS_UINT8, GS_FLOAT16, GS_INT32, GS_INT64}) {
      check(make(type, RandomSizes(random, 1)), random);
    }
  }
  check(make(GS_INT32, {23, 41, 109}), random);
}

// The tensor that has, at each place, the element of data at source(place).
HostTensor Rearranged(const HostTensor& data, const Sizes& sizes,
                      const std::function<Sizes(Sizes)>& source) {
  HostTensor result = HostTensor::Blank(data.type, sizes);
  const size_t bytes = ElementBytes(data.type);
  ForEachPlace(sizes, [&](const Sizes& place, size_t index) {
    std::memcpy(&result.bytes[index * bytes],
                &data.bytes[IndexAt(data.sizes, source(place)) * bytes], bytes);
  });
  return result;
}

int64_t RandomAxis(const HostTensor& data, std::mt19937& random) {
  return Between(random, 0, std::ssize(data.sizes) - 1);
}

int64_t FromFront(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

TEST(Movement, Transpose) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    Sizes order(data.sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    Sizes sizes = order;
    for (int64_t& size : sizes) size = data.sizes[size];
    const auto source = [&](const Sizes& place) {
      Sizes from(place.size());
      for (size_t axis = 0; axis < place.size(); ++axis) from[order[axis]] = place[axis];
      return from;
    };
    ExpectOutput("Transpose", {data}, Rearranged(data, sizes, source), {{"perm", order}});
  });
}

TEST(Movement, Expand) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    const HostTensor small = Rearranged(data, Shrunk(data.sizes, random), [&](Sizes place) {
      place.insert(place.begin(), data.sizes.size() - place.size(), 0);
      return place;
    });
    ExpectOutput("Expand", {small, List(data.sizes)},
                 Rearranged(small, data.sizes, std::identity()));
  });
}

TEST(Movement, SliceInBothDirections) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    Sizes starts;
    Sizes stops;
    Sizes steps;
    Sizes sizes;
    for (const int64_t size : data.sizes) {
      const int64_t step = std::array{1, 1, 1, -1, 2, -3}[random() % 6];
      const int64_t skipped = Between(random, 0, size / 3);
      starts.push_back(step > 0 ? skipped : -1 - skipped);
      stops.push_back(step > 0 ? INT64_MAX : INT64_MIN);
      steps.push_back(step);
      sizes.push_back((size - skipped - 1) / std::abs(step) + 1);
    }
    const auto source = [&](Sizes place) {
      for (size_t axis = 0; axis < place.size(); ++axis) {
        place[axis] = FromFront(starts[axis], data.sizes[axis]) + place[axis] * steps[axis];
      }
      return place;
    };
    ExpectOutput("Slice", {data, List(starts), List(stops), {}, List(steps)},
                 Rearranged(data, sizes, source));
  });
}

TEST(Movement, SplitAndConcatWithEmptyParts) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    const int64_t axis = RandomAxis(data, random);
    const int64_t cut = Between(random, 0, data.sizes[axis]);
    const Sizes lengths = {cut, 0, data.sizes[axis] - cut};
    std::vector<HostTensor> parts;
    int64_t first = 0;
    for (const int64_t length : lengths) {
      Sizes sizes = data.sizes;
      sizes[axis] = length;
      parts.push_back(Rearranged(data, sizes, [&](Sizes place) {
        place[axis] += first;
        return place;
      }));
      first += length;
    }
    ExpectOutput("Concat", parts, data, {{"axis", axis - std::ssize(data.sizes)}});
    ExpectOutputs({.op = "Split",
                   .attributes = {{"axis", axis}},
                   .inputs = {data, List(lengths)},
                   .outputs = parts});
  });
}

// A constant table is handed over off its alignment, as it may lie in a model's file.
TEST(Movement, GatherFromAnUnalignedTable) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    const int64_t axis = RandomAxis(data, random);
    const auto size = static_cast<int>(data.sizes[axis]);
    const HostTensor indices = RandomWhole<int32_t>({size + 1}, random, -size, size - 1);
    Sizes sizes = data.sizes;
    sizes[axis] = size + 1;
    const auto source = [&](Sizes place) {
      place[axis] = FromFront(ValueAt<int32_t>(indices, {place[axis]}), size);
      return place;
    };
    ExpectOutput("Gather", {data.AsConstant(), indices}, Rearranged(data, sizes, source),
                 {{"axis", axis}});
  });
}

TEST(Movement, GatherElements) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    const int64_t axis = RandomAxis(data, random);
    const auto size = static_cast<int>(data.sizes[axis]);
    Sizes sizes = data.sizes;
    for (int64_t& one : sizes) one -= one > 1 ? Between(random, 0, 1) : 0;
    sizes[axis] += 2;
    const HostTensor indices = RandomWhole<int64_t>(sizes, random, -size, size - 1);
    const auto source = [&](Sizes place) {
      place[axis] = FromFront(ValueAt<int64_t>(indices, place), size);
      return place;
    };
    ExpectOutput("GatherElements", {data, indices}, Rearranged(data, sizes, source),
                 {{"axis", axis}});
  });
}

TEST(Movement, GatherND) {
  ForRandomData([](const HostTensor& data, std::mt19937& random) {
    const int64_t batches = RandomAxis(data, random);
    const int64_t depth = Between(random, 1, std::ssize(data.sizes) - batches);
    Sizes sizes(data.sizes.begin(), data.sizes.begin() + batches);
    sizes.insert(sizes.end(), {5, depth});
    const HostTensor indices = Tabulate<int64_t>(sizes, [&](const Sizes& place) {
      const int64_t size = data.sizes[batches + place.back()];
      return Between(random, -size, size - 1);
    });
    sizes.pop_back();
    sizes.insert(sizes.end(), data.sizes.begin() + batches + depth, data.sizes.end());
    const auto source = [&](const Sizes& place) {
      Sizes from(place.begin(), place.begin() + batches);
      for (int64_t i = 0; i < depth; ++i) {
        Sizes in_indices(place.begin(), place.begin() + batches + 1);
        in_indices.push_back(i);
        from.push_back(FromFront(ValueAt<int64_t>(indices, in_indices), data.sizes[batches + i]));
      }
      from.insert(from.end(), place.begin() + batches + 1, place.end());
      return from;
    };
    ExpectOutput("GatherND", {data, indices}, Rearranged(data, sizes, source),
                 {{"batch_dims", batches}});
  });
}

TEST(Movement, AnIndexOutOfRangeIsNamedWithTheRange) {
  const HostTensor table = List<float>({1, 2, 3});
  for (const char* op : {"Gather", "GatherElements", "GatherND"}) {
    for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN}) {
      ExpectError({.op = op, .inputs = {table, List(Sizes{index})}, .outputs = {List<float>({0})}},
                  GS_OUT_OF_RANGE,
                  StrCat("index ", index, " is out of range: axis 0 of [3] allows -3 to 2"));
    }
  }
  ExpectError({.op = "Gather", .inputs = {List<float>({}), Scalar(0)}, .outputs = {Scalar(0.0f)}},
              GS_OUT_OF_RANGE, "is empty");
}

TEST(Generators, ShapeAndSize) {
  const HostTensor x = HostTensor::Blank(GS_BOOL, {2, 3, 4});
  ExpectOutput("Shape", {x}, List<int64_t>({2, 3, 4}));
  ExpectOutput("Shape", {x}, List<int64_t>({3}), {{"start", int64_t{1}}, {"end", int64_t{-1}}});
  ExpectOutput("Size", {x}, Scalar<int64_t>(24));
  ExpectOutput("Size", {List<float>({})}, Scalar<int64_t>(0));
}

TEST(Generators, ConstantOfShape) {
  ExpectOutput("ConstantOfShape", {List<int64_t>({})}, Scalar(0.0f));
  for (const int64_t length : {1, 33, 50001}) {
    ExpectOutput("ConstantOfShape", {List(Sizes{length})}, List(std::vector<int16_t>(length, -7)),
                 {{"value", List<int16_t>({-7})}});
  }
}

TEST(Generators, Range) {
  ExpectOutput("Range", {Scalar(1.0f), Scalar(0.0f), Scalar(-0.5f)}, List<float>({1, 0.5f}));
  ExpectOutput("Range", {Scalar(INT32_MIN), Scalar(INT32_MAX), Scalar(INT32_MAX)},
               List<int32_t>({INT32_MIN, -1, INT32_MAX - 1}));
}

}  // namespace
}  // namespace gs::cpu::test
