#include "hub/repository_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>

#include "gearshift/io/files.hpp"
#include "hub/http.hpp"
#include "hub/hub_id.hpp"

namespace gs::checkpoint {

RepositoryCache::RepositoryCache(const std::string& cache, std::string repository) {
  repository.replace(repository.find('/'), 1, "--");
  folder_ = StrCat(cache, "/models--", repository);
  locks_ = StrCat(cache, "/.locks/models--", repository);
}

std::string RepositoryCache::CommitOf(const std::string& revision) const {
  if (IsCommit(revision)) return revision;
  const std::string path = StrCat(folder_, "/refs/", revision);
  std::string commit;
  if (IsFile(path)) std::ifstream(path) >> commit;
  return IsCommit(commit) ? commit : "";
}

void RepositoryCache::SetCommit(const std::string& revision, const std::string& commit) const {
  if (CommitOf(revision) == commit) return;  // The cache may be read-only.
  const std::string path = StrCat(folder_, "/refs/", revision);
  MakeFolder(FolderOf(path));
  ReplaceFile(path, {commit});
}

Listing RepositoryCache::List(const std::string& commit) const {
  const std::string snapshot = Snapshot(commit);
  Listing listing;
  std::error_code error;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(snapshot, error)) {
    const size_t size = entry.file_size(error);
    if (!error) listing[entry.path().lexically_relative(snapshot)] = size;
  }
  return listing;
}

std::shared_ptr<void> RepositoryCache::LockBlob(Host host, const std::string& hash) const {
  MakeFolder(locks_);
  const std::string path = StrCat(locks_, '/', hash, ".lock");
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
  if (file < 0) Fail(GS_IO_ERROR, path, ": ", std::generic_category().message(errno));
  std::shared_ptr<void> lock(nullptr, [file](void*) { close(file); });
  // Where there are no locks, two may download one blob, each under a name of its own.
  for (int tries = 0; flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 20) host.Log(GS_LOG_WARNING, "waiting for another download, which holds ", path);
    Pause(host, std::chrono::milliseconds(100));
  }
  return lock;
}

void RepositoryCache::Link(const std::string& commit, const std::string& name,
                           const std::string& hash) const {
  const std::filesystem::path link = StrCat(Snapshot(commit), '/', name);
  const std::string draft = StrCat(Blob(hash), '.', std::random_device()(), ".incomplete");
  MakeFolder(link.parent_path());
  const auto target = std::filesystem::path(Blob(hash)).lexically_relative(link.parent_path());
  std::error_code error;
  create_symlink(target, draft, error);
  // Some file systems have no links.
  if (error) std::filesystem::copy_file(Blob(hash), draft, error);
  if (!error) std::filesystem::rename(draft, link, error);
  if (error) Fail(GS_IO_ERROR, link.string(), ": cannot make the link: ", error.message());
}

bool HasSize(const std::string& path, size_t bytes) {
  std::error_code error;
  return std::filesystem::file_size(path, error) == bytes && !error;
}

}  // namespace gs::checkpoint
