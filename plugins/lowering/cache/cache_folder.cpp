#include "cache/cache_folder.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <tuple>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/parallel_for.hpp"
#include "gearshift/io/files.hpp"

namespace gs::lowering {
namespace {

constexpr const char* kCacheSuffix = ".gscache";

// Drafts count too, since a writer that was killed leaves its own behind.
bool IsCacheFileName(const std::string& name) {
  std::string pattern = "?*-";
  for (size_t digit = 0; digit < 2 * sizeof(Digest); ++digit) pattern += "[0-9a-f]";
  pattern += kCacheSuffix;
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".[0-9]*.tmp").c_str(), name.c_str(), 0) == 0;
}

// One that exists keeps its mode.
void MakePrivateFolder(const std::string& path) {
  const std::string folder = WithoutTrailingSlashes(path);
  MakeFolder(FolderOf(folder));
  if (mkdir(folder.c_str(), S_IRWXU) != 0) MakeFolder(folder);  // Which tells why, if it matters.
}

}  // namespace

// The process may change its working folder between opening a model and building it.
CacheFolder::CacheFolder(const std::string& path, FileAccess access, size_t limit_bytes,
                         size_t thread_limit)
    : path_(std::filesystem::absolute(path)),
      access_(access),
      limit_bytes_(limit_bytes),
      thread_limit_(thread_limit) {
  MakePrivateFolder(path_);
}

bool CacheFolder::Has(const CacheName& name) const {
  return access(PathOf(name).c_str(), F_OK) == 0;
}

CacheFolder::Files CacheFolder::Read(std::span<const CacheName> names) {
  const std::lock_guard lock(mutex_);
  Files held;
  std::vector<CacheName> others;
  for (const CacheName& name : names) {
    if (!held.emplace_back(in_use_[name.identity].lock())) others.push_back(name);
  }
  const Files opened = Open(others);
  for (size_t i = 0, next = 0; i < names.size(); ++i) {
    if (!held[i]) in_use_[names[i].identity] = held[i] = opened[next++];
    MarkUsed(names[i]);
  }
  return held;
}

void CacheFolder::Write(const CacheDraft& entry, std::span<const CacheDraft> weights) {
  size_t total = CacheFile::SizeFor(entry.parts);
  for (const CacheDraft& draft : weights) total += CacheFile::SizeFor(draft.parts);
  Require(total <= limit_bytes_, "it needs ", total, " bytes, and cache_limit_bytes is ",
          limit_bytes_);

  const std::lock_guard lock(mutex_);
  const auto write = [&](const CacheDraft& draft) {
    CacheFile::Write(PathOf(draft.name), draft.name.identity, draft.parts, thread_limit_);
    written_.insert(draft.name.identity);
  };
  try {
    for (const CacheDraft& draft : weights) {
      if (!IsIntact(draft.name)) write(draft);
    }
    write(entry);
  } catch (const Error&) {
    gs_status_free(Guard([&] { Trim(); }));  // The first failure is the one to tell.
    throw;
  }
  // The entry is the older, so that it goes before the weights that it needs.
  MarkUsed(entry.name);
  for (const CacheDraft& draft : weights) MarkUsed(draft.name);
  Trim();
}

std::string CacheFolder::PathOf(const CacheName& name) const {
  return StrCat(path_, '/', name.label, '-', name.identity, kCacheSuffix);
}

CacheFolder::Files CacheFolder::Open(std::span<const CacheName> names) const {
  Files files(names.size());
  std::vector<std::vector<Bytes>> contents(names.size());
  ParallelFor(names.size(), thread_limit_, [&](size_t i) {
    const std::string path = PathOf(names[i]);
    files[i] = WithContext(
        [&] { return std::make_shared<CacheFile>(path, names[i].identity, access_); }, path);
    contents[i] = files[i]->AllParts();
  });
  const std::vector<Digest> checksums = DigestsOf(contents, thread_limit_);
  for (size_t i = 0; i < files.size(); ++i) {
    Require(checksums[i] == files[i]->checksum(), PathOf(names[i]), ": its checksum is wrong");
  }
  return files;
}

bool CacheFolder::IsIntact(const CacheName& name) const {
  if (written_.contains(name.identity)) return Has(name);
  return OwnedStatus(Guard([&] { Open({&name, 1}); })) == nullptr;
}

void CacheFolder::MarkUsed(const CacheName& name) const {
  // The file system's own clock can be too coarse to tell two uses apart, but only a file's owner
  // may set another time. In a read-only cache both fail, and nothing is removed either.
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const timespec times[] = {now, now};
  const std::string path = PathOf(name);
  if (utimensat(AT_FDCWD, path.c_str(), times, 0) != 0) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  }
}

void CacheFolder::Trim() const {
  std::vector<std::tuple<time_t, int64_t, std::string, size_t>> files;
  size_t total = 0;
  for (const std::string& name : ListFolder(path_)) {
    const std::string path = StrCat(path_, '/', name);
    struct stat status{};
    if (IsCacheFileName(name) && lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, path, status.st_size);
      total += status.st_size;
    }
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, path, bytes] : files) {
    if (total <= limit_bytes_) break;
    unlink(path.c_str());  // Whoever has it mapped keeps it.
    total -= bytes;
  }
}

}  // namespace gs::lowering
