// The folder of the compile cache, which any number of a user's processes may share without locks:
// files appear whole, are never changed, and may vanish at any time.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cache/cache_file.hpp"

namespace gs::lowering {

// LABEL-IDENTITY.gscache. The label is only for people.
struct CacheName {
  std::string label;
  Digest identity;
};

struct CacheDraft {
  CacheName name;
  std::vector<Bytes> parts;
};

// Thread-safe.
class CacheFolder {
 public:
  using Files = std::vector<std::shared_ptr<const CacheFile>>;

  CacheFolder(const std::string& path, FileAccess access, size_t limit_bytes, size_t thread_limit);

  bool Has(const CacheName& name) const;

  // Throws unless all are intact, and marks them as used. A file that is still in use is neither
  // read nor checked again.
  Files Read(std::span<const CacheName> names);

  // Publishes an entry after those of its weights that are missing or damaged, and then removes
  // the least recently used files that are over the limit.
  void Write(const CacheDraft& entry, std::span<const CacheDraft> weights = {});

 private:
  std::string PathOf(const CacheName& name) const;
  Files Open(std::span<const CacheName> names) const;
  bool IsIntact(const CacheName& name) const;
  void MarkUsed(const CacheName& name) const;
  void Trim() const;

  std::string path_;
  FileAccess access_;
  size_t limit_bytes_;
  size_t thread_limit_;
  std::mutex mutex_;  // Also makes two programs take turns, so the second finds the first's files.
  std::map<Digest, std::weak_ptr<const CacheFile>> in_use_;
  std::set<Digest> written_;
};

}  // namespace gs::lowering
