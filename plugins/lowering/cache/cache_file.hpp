// The one format of the cache's files: a header, a table of sizes, and parts that each start at a
// multiple of GS_BLOCK_ALIGNMENT, so that kernels can read them where they lie.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/constant.hpp"

namespace gs::lowering {

inline constexpr uint64_t kCacheFormat = 1;

class CacheFile : public std::enable_shared_from_this<CacheFile> {
 public:
  // Checks all but the checksum, which takes a pass over every part. A plan decides what the model
  // computes, so a file that another user could have written is refused.
  CacheFile(const std::string& path, const Digest& identity, FileAccess access);

  static size_t SizeFor(std::span<const Bytes> parts);
  static void Write(const std::string& path, const Digest& identity,
                    const std::vector<Bytes>& parts, size_t thread_limit);

  // What DigestsOf must make of AllParts.
  const Digest& checksum() const { return checksum_; }
  std::vector<Bytes> AllParts() const;

  // It keeps the file's image.
  ConstantPtr Part(size_t index) const;

 private:
  Digest checksum_;
  std::deque<Constant> parts_;
};

}  // namespace gs::lowering
