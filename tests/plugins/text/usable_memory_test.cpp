// What the cache's default size goes by.
#include "gearshift/cpp/usable_memory.hpp"

#include <gtest/gtest.h>

#include "support/temp_dir.hpp"

namespace gs::text {
namespace {

TEST(UsableMemory, IsTheLeastThatTheMachineAndAnyGroupAboveLeave) {
  const testing::TempDir root;
  root.Write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 100 kB\n");
  root.Write("proc/self/cgroup", "0::/a/b\n");
  root.Write("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(UsableMemory(root.path()), 102400);

  root.Write("sys/fs/cgroup/a/memory.max", "50000\n");
  root.Write("sys/fs/cgroup/a/memory.stat", "anon_thp 1\nanon 8000\nfile 40000\n");
  EXPECT_EQ(UsableMemory(root.path()), 42000);

  root.Write("proc/self/cgroup", "4:memory:/docker/id\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  root.Write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 2000\n");
  EXPECT_EQ(UsableMemory(root.path()), 7000);
}

}  // namespace
}  // namespace gs::text
