#include "scheduler/page_pool.hpp"

#include <gtest/gtest.h>

namespace gs::text {
namespace {

TEST(PagePool, APageIsNotFoundOnceItsParentHoldsOtherTokens) {
  const std::vector<Token> first{1, 2};
  const std::vector<Token> second{3, 4};
  PagePool pool(2, 2);
  const Page parent = pool.Take();
  const Page child = pool.Take();
  pool.Publish(parent, kNoPage, first);
  pool.Publish(child, parent, second);
  pool.Release(parent);
  EXPECT_EQ(pool.Find(pool.Find(kNoPage, first), second), child);

  ASSERT_EQ(pool.Take(), parent);
  pool.Publish(parent, kNoPage, second);
  EXPECT_EQ(pool.Find(kNoPage, first), kNoPage);
  EXPECT_EQ(pool.Find(parent, second), kNoPage);
}

TEST(PagePool, KeepsOnlySoManyIdlePagesAndSoTouchesFew) {
  PagePool pool(1000, 3);
  for (Token token = 0; token < 100; ++token) {
    const Page page = pool.Take();
    EXPECT_LE(page, 3);
    pool.Publish(page, kNoPage, {&token, 1});
    pool.Release(page);
  }
  EXPECT_EQ(pool.available(), 1000);
  EXPECT_NE(pool.Find(kNoPage, std::vector<Token>{96}), kNoPage);
  EXPECT_EQ(pool.Find(kNoPage, std::vector<Token>{95}), kNoPage);
}

}  // namespace
}  // namespace gs::text
