// The built-in shape functions: on written cases, and on hidden and damaged forms of them.
#include <gmock/gmock.h>

#include <random>

#include "cases.hpp"
#include "gearshift/ops/symbol.hpp"
#include "written_node.hpp"

namespace gs::lowering::test {
namespace {

void ExpectOutputs(std::span<const ShapeCase> cases) {
  for (const ShapeCase& one : cases) {
    SCOPED_TRACE(one.node);
    const OwnedStatus failure(Guard([&] {
      const Inferred inferred = WrittenNode::Parse(one.node).Infer();
      EXPECT_EQ(Write(inferred.outputs), one.expected);
      EXPECT_EQ(inferred.allocations, 0);
    }));
    EXPECT_EQ(failure, nullptr) << failure->message;
  }
}

void ExpectRefusals(std::span<const ShapeCase> cases, gs_code code) {
  for (const ShapeCase& one : cases) {
    SCOPED_TRACE(one.node);
    const OwnedStatus failure(Guard([&] { WrittenNode::Parse(one.node).Infer(); }));
    ASSERT_NE(failure, nullptr);
    EXPECT_EQ(failure->code, code);
    EXPECT_THAT(failure->message, ::testing::HasSubstr(one.expected));
  }
}

TEST(ShapeFunctions, GiveStaticShapes) { ExpectOutputs(kStaticCases); }
TEST(ShapeFunctions, KeepWhatIsKnownAtLoad) { ExpectOutputs(kOpenCases); }
TEST(ShapeFunctions, RefuseInvalidNodes) { ExpectRefusals(kInvalidCases, GS_INVALID_ARGUMENT); }
TEST(ShapeFunctions, NameWhatIsUnsupported) { ExpectRefusals(kUnsupportedCases, GS_UNSUPPORTED); }

// Hides some sizes behind symbols, and some elements altogether.
WrittenNode Hide(WrittenNode node, std::mt19937& random) {
  for (WrittenTensor& input : node.inputs) {
    if (random() % 4 == 0) input.elements.reset();
    for (int64_t& size : input.sizes) {
      if (random() % 3 == 0) size = random() % 4 == 0 ? GS_UNKNOWN_SIZE : kFirstSymbol + size;
    }
  }
  return node;
}

bool Foretells(const gs_tensor& at_load, const gs_tensor& in_run) {
  return at_load.type == in_run.type &&
         std::ranges::equal(at_load.shape, in_run.shape, [](int64_t told, int64_t size) {
           return told == size || told == GS_UNKNOWN_SIZE || told == kFirstSymbol + size;
         });
}

TEST(ShapeFunctions, ClaimNothingAtLoadThatARunContradicts) {
  std::mt19937 random(1);
  for (const ShapeCase& one : kStaticCases) {
    SCOPED_TRACE(one.node);
    const WrittenNode node = WrittenNode::Parse(one.node);
    const std::vector<gs_tensor> in_run = node.Infer().outputs;
    for (int trial = 0; trial < 50; ++trial) {
      const OwnedStatus failure(Guard([&] {
        ASSERT_TRUE(std::ranges::equal(Hide(node, random).Infer().outputs, in_run, Foretells));
      }));
      ASSERT_TRUE(!failure || failure->code == GS_UNSUPPORTED) << failure->message;
    }
  }
}

void DamageNumbers(std::vector<int64_t>& numbers, std::span<const int64_t> choices,
                   std::mt19937& random) {
  const int64_t number = choices[random() % choices.size()];
  if (numbers.empty() || (numbers.size() < GS_MAX_RANK && random() % 4 == 0)) {
    numbers.push_back(number);
  } else if (random() % 4 == 0) {
    numbers.pop_back();
  } else {
    numbers[random() % numbers.size()] = number;
  }
}

void Damage(WrittenNode& node, std::mt19937& random) {
  static constexpr int64_t kSizes[] = {0, 1, 2, 3, 9, int64_t{1} << 32, INT64_MAX};
  static constexpr int64_t kValues[] = {0, 1, 2, 8, 9, -1, -2, -9, INT64_MAX, INT64_MIN};
  WrittenTensor& input = node.inputs[random() % node.inputs.size()];
  switch (random() % 8) {
    case 0: input.type = static_cast<gs_type>(random() % 8); break;
    case 1: node.inputs.push_back(input); break;
    case 2: node.output_count = random() % 4; break;
    case 3: node.opset = static_cast<int64_t>(9 + random() % 12); break;
    case 4:
    case 5: DamageNumbers(input.sizes, kSizes, random); break;
    default:
      if (input.elements) DamageNumbers(*input.elements, kValues, random);
      for (WrittenAttribute& attribute : node.attributes) {
        if (random() % 2 == 0) DamageNumbers(attribute.numbers, kValues, random);
      }
  }
}

// Lowering checks this much of each tensor before a shape function sees it.
bool HasSensibleInputs(const WrittenNode& node) {
  return std::ranges::all_of(node.inputs, [](const WrittenTensor& input) {
    return !OwnedStatus(Guard([&] { ByteSize(GS_BOOL, MakeShape(input.sizes)); }));
  });
}

TEST(ShapeFunctions, RefuseOrSettleDamagedNodes) {
  std::mt19937 random(2);
  for (const ShapeCase& one : kStaticCases) {
    SCOPED_TRACE(one.node);
    for (int trial = 0; trial < 200; ++trial) {
      WrittenNode node = WrittenNode::Parse(one.node);
      for (int wound = 0; wound <= trial % 3; ++wound) Damage(node, random);
      if (!HasSensibleInputs(node)) continue;
      const OwnedStatus failure(Guard([&] {
        for (const gs_tensor& output : node.Infer().outputs) {
          ASSERT_GT(ElementBytes(output.type), 0);
          ASSERT_LE(output.shape.rank, GS_MAX_RANK);
          for (const int64_t size : output.shape) ASSERT_GE(size, GS_UNKNOWN_SIZE);
        }
      }));
      ASSERT_TRUE(!failure || failure->code == GS_INVALID_ARGUMENT ||
                  failure->code == GS_UNSUPPORTED)
          << failure->message;
    }
  }
}

TEST(ShapeFunctions, DeclareEveryInputWhoseElementsTheyRead) {
  for (const ShapeCase& one : kStaticCases) {
    WrittenNode node = WrittenNode::Parse(one.node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if ((BuiltinOperator(node.op).value_inputs >> i & 1) == 0) node.inputs[i].elements.reset();
    }
    EXPECT_EQ(Write(node.Infer().outputs), one.expected) << one.node;
  }
}

}  // namespace
}  // namespace gs::lowering::test
