// The C++ helpers for errors, tensors and broadcasting, and the C header's own functions.
#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <random>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs {
namespace {

using ::testing::HasSubstr;
using ::testing::Pair;

std::pair<gs_code, std::string> FailureOf(const std::function<void()>& body) {
  const OwnedStatus status(Guard(body));
  return status ? std::pair(status->code, std::string(status->message))
                : std::pair(0, std::string());
}

TEST(Errors, EveryExceptionBecomesAStatus) {
  EXPECT_THAT(FailureOf([] { Require(true, "unseen"); }), Pair(0, ""));
  EXPECT_THAT(FailureOf([] { Require(false, "axis ", -2, ' ', MakeShape({2, -1})); }),
              Pair(GS_INVALID_ARGUMENT, "axis -2 [2,?]"));
  EXPECT_THAT(FailureOf([] { RequireSupport(false, "no"); }), Pair(GS_UNSUPPORTED, "no"));
  EXPECT_THAT(FailureOf([] { throw std::bad_alloc(); }), Pair(GS_OUT_OF_MEMORY, "out of memory"));
  EXPECT_THAT(FailureOf([] { throw std::logic_error("odd"); }), Pair(GS_INTERNAL, "odd"));
  EXPECT_THAT(FailureOf([] { throw 1; }), Pair(GS_INTERNAL, "unknown exception"));
}

TEST(Errors, ContextKeepsTheCodeAndTheResult) {
  EXPECT_EQ(WithContext([] { return 7; }, "unseen"), 7);
  EXPECT_THAT(FailureOf([] { WithContext([] { Fail(GS_NOT_FOUND, "gone"); }, "node ", 3); }),
              Pair(GS_NOT_FOUND, "node 3: gone"));
}

TEST(Errors, AStatusReturnsToItsMaker) {
  const auto count_release = [](void* status) { ++static_cast<gs_status*>(status)->reserved; };
  gs_status foreign{sizeof(gs_status), "foreign", count_release, GS_IO_ERROR, 0};
  EXPECT_THAT(FailureOf([&] { Check(&foreign); }), Pair(GS_IO_ERROR, "foreign"));
  EXPECT_EQ(foreign.reserved, 1);
}

TEST(Growth, WhatAnOlderPeerLacksIsNeitherReadNorWritten) {
  gs_host_options older{.struct_size = offsetof(gs_host_options, verbosity) + sizeof(int32_t),
                        .verbosity = 1,
                        .pin_count = 7};
  EXPECT_TRUE(GS_HAS(gs_host_options, &older, verbosity));
  EXPECT_FALSE(GS_HAS(gs_host_options, &older, log));

  const gs_host_options ours = ReadStruct(&older);
  EXPECT_EQ(ours.struct_size, sizeof(ours));
  EXPECT_EQ(ours.verbosity, 1);
  EXPECT_EQ(ours.pin_count, 0);

  WriteStruct({.verbosity = 2, .pin_count = 8}, &older);
  EXPECT_EQ(older.struct_size, offsetof(gs_host_options, log));
  EXPECT_EQ(older.verbosity, 2);
  EXPECT_EQ(older.pin_count, 7);
}

TEST(Growth, AFlawIsRefusedByName) {
  const auto flaw_of = [](const gs_operator* op) {
    return FailureOf([&] { RequireStruct(op); }).second;
  };
  EXPECT_EQ(flaw_of(nullptr), "the gs_operator is NULL");
  gs_operator op{.struct_size = offsetof(gs_operator, infer)};
  EXPECT_THAT(flaw_of(&op), HasSubstr("struct_size of 72 does not reach infer"));
  op.struct_size += 1;
  EXPECT_EQ(flaw_of(&op), "gs_operator cannot have a struct_size of 73");
  op.struct_size = sizeof(op);
  EXPECT_EQ(flaw_of(&op), "gs_operator.domain is NULL");
  op.domain = op.op = "";
  EXPECT_EQ(flaw_of(&op), "gs_operator.infer is NULL");
  op.infer = [](const gs_node*, const void*) -> gs_status* { return nullptr; };
  EXPECT_EQ(flaw_of(&op), "");
}

TEST(Options, TheLastOfOneNameWins) {
  const gs_option items[] = {{"a", "1"}, {"b", "2"}, {"a", "3"}, {"b", nullptr}};
  EXPECT_EQ(FindOption({items, 4}, "a"), "3");
  EXPECT_EQ(FindOption({items, 4}, "b"), "");
  EXPECT_EQ(FindOption({}, "a"), "");
}

TEST(Tensors, CountElementsAndBytes) {
  const gs_shape shape = MakeShape({2, 3, 5});
  EXPECT_EQ(ElementCount(shape), 30);
  EXPECT_EQ(ElementCount(shape, 1, 2), 3);
  EXPECT_EQ(ByteSize(GS_BFLOAT16, shape), 60);
  EXPECT_EQ(ByteSize(GS_INT64, gs_shape{}), 8);
  EXPECT_EQ(ByteSize(GS_FLOAT32, MakeShape({4, 0})), 0);
}

TEST(Tensors, RefuseImpossibleShapes) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_THAT(FailureOf([] { ByteSize(GS_BOOL, MakeShape({2, -1})); }),
              Pair(GS_INVALID_ARGUMENT, HasSubstr("negative")));
  EXPECT_THAT(FailureOf([] { ByteSize(GS_BOOL, MakeShape({0, kHuge, kHuge})); }),
              Pair(GS_INVALID_ARGUMENT, HasSubstr("too large")));
  EXPECT_THAT(FailureOf([] { MakeShape(std::vector<int64_t>(GS_MAX_RANK + 1, 1)); }),
              Pair(GS_UNSUPPORTED, HasSubstr("at most 8 axes")));
}

TEST(Tensors, GiveTypedAccessAtAnOffset) {
  const int32_t values[] = {1, 2, 3};
  gs_tensor tensor = MakeTensor(kTypeOf<int32_t>, MakeShape({2}), values);
  tensor.memory.offset_bytes = sizeof(int32_t);
  EXPECT_TRUE(std::ranges::equal(Elements<const int32_t>(tensor), std::vector{2, 3}));
  EXPECT_STREQ(TypeName(tensor.type), "int32");
  EXPECT_STREQ(TypeName(-1), "an unknown type");
}

TEST(Axes, CountFromEitherEnd) {
  EXPECT_EQ(ResolveAxis(-3, 3), 0);
  EXPECT_EQ(ResolveAxis(2, 3), 2);
  EXPECT_THROW(ResolveAxis(3, 3), Error);
  EXPECT_THROW(ResolveAxis(-4, 3), Error);
}

// NumPy's rule, written out.
std::optional<gs_shape> PlainBroadcast(std::vector<int64_t> a, std::vector<int64_t> b) {
  while (a.size() < b.size()) a.insert(a.begin(), 1);
  while (b.size() < a.size()) b.insert(b.begin(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i] && a[i] != 1 && b[i] != 1) return std::nullopt;
    if (a[i] == 1) a[i] = b[i];
  }
  return MakeShape(a);
}

TEST(Broadcasting, FollowsThePlainRuleAndClaimsNoWrongSizeWhenOneIsUnknown) {
  std::mt19937 random(1);
  const auto random_sizes = [&] {
    std::vector<int64_t> sizes(1 + random() % 4);
    for (int64_t& size : sizes) size = static_cast<int64_t>(random() % 4);
    return sizes;
  };
  for (int i = 0; i < 2000; ++i) {
    std::vector<int64_t> a = random_sizes();
    const std::vector<int64_t> b = random_sizes();
    const std::optional<gs_shape> expected = PlainBroadcast(a, b);
    if (!expected) {
      EXPECT_THROW(Broadcast(MakeShape(a), MakeShape(b)), Error);
      continue;
    }
    EXPECT_EQ(StrCat(Broadcast(MakeShape(a), MakeShape(b))), StrCat(*expected));
    a[random() % a.size()] = GS_UNKNOWN_SIZE;
    const gs_shape partial = Broadcast(MakeShape(a), MakeShape(b));
    EXPECT_TRUE(
        std::equal(begin(partial), end(partial), begin(*expected), end(*expected), MayBeEqual));
  }
}

}  // namespace
}  // namespace gs
