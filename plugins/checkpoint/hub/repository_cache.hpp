// One repository's folder in the cache that we share with huggingface_hub:
//
//   models--OWNER--NAME/refs/REVISION          a commit
//   models--OWNER--NAME/blobs/HASH             a file's content
//   models--OWNER--NAME/snapshots/COMMIT/FILE  a relative link to a blob
//   .locks/models--OWNER--NAME/HASH.lock       held by whoever writes that blob
#pragma once

#include <memory>
#include <string>

#include "gearshift/cpp/host.hpp"
#include "hub/listing.hpp"

namespace gs::checkpoint {

class RepositoryCache {
 public:
  RepositoryCache(const std::string& cache, std::string repository);

  // Empty if the revision has never been fetched.
  std::string CommitOf(const std::string& revision) const;
  void SetCommit(const std::string& revision, const std::string& commit) const;

  std::string Snapshot(const std::string& commit) const {
    return StrCat(folder_, "/snapshots/", commit);
  }
  // What is there, which is often only a part of the repository.
  Listing List(const std::string& commit) const;

  std::string Blob(const std::string& hash) const { return StrCat(folder_, "/blobs/", hash); }
  // Waits for its turn. The lock is held for as long as the result lives.
  std::shared_ptr<void> LockBlob(Host host, const std::string& hash) const;
  void Link(const std::string& commit, const std::string& name, const std::string& hash) const;

 private:
  std::string folder_;
  std::string locks_;
};

bool HasSize(const std::string& path, size_t bytes);

}  // namespace gs::checkpoint
