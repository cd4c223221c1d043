#include "device/binary_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <tuple>

#include "gearshift/io/files.hpp"

namespace gs::gpu {
namespace {

constexpr std::string_view kBinaryFormat = "gearshift kernel 1\n";
constexpr std::string_view kBinaryPrefix = "kernel-";
constexpr size_t kMaxBinaryBytes = size_t{64} << 20;
constexpr size_t kMaxFolderBytes = size_t{256} << 20;

std::string HashText(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::array<char, 33> digits{};
  std::snprintf(digits.data(), digits.size(), "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return digits.data();
}

std::string HeadFor(std::string_view key, std::string_view binary) {
  return StrCat(kBinaryFormat, HashText(key), HashText(binary));
}

std::string UsersCacheFolder() {
  const char* base = std::getenv("XDG_CACHE_HOME");
  if (base != nullptr && *base == '/') return StrCat(base, "/gearshift/kernels");
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? StrCat(home, "/.cache/gearshift/kernels") : "";
}

// A binary is code, so nobody else may have written it.
bool IsOwnFile(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

BinaryCache::BinaryCache(Host host, std::string_view backend, gs_options options)
    : host_(host), folder_(FindOption(options, StrCat(backend, ".kernel_cache"))) {
  if (folder_.empty()) folder_ = FindOption(options, "ge.graph_compiler_cache_dir");
  if (folder_.empty()) folder_ = UsersCacheFolder();
  if (folder_ == "off") folder_.clear();
  if (is_on()) folder_ = std::filesystem::absolute(folder_);
}

std::string BinaryCache::PathFor(std::string_view key) const {
  return StrCat(folder_, '/', kBinaryPrefix, HashText(key), ".gscache");
}

std::optional<std::string> BinaryCache::Read(std::string_view key) const {
  const std::string path = PathFor(key);
  if (!is_on() || !IsOwnFile(path)) return std::nullopt;
  std::string file;
  const OwnedStatus unread(Guard([&] { file = ReadFile(path, kMaxBinaryBytes); }));
  std::string binary = file.substr(std::min(HeadFor("", "").size(), file.size()));
  if (unread || !file.starts_with(HeadFor(key, binary))) {
    host_.Log(GS_LOG_WARNING, path, " is damaged, so its kernel is built again");
    return std::nullopt;
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // It is now the last to be removed.
  return binary;
}

void BinaryCache::Write(std::string_view key, std::string_view binary) const {
  static std::once_flag tidied;
  static std::once_flag warned;
  const OwnedStatus failure(Guard([&] {
    MakeFolder(folder_);
    std::call_once(tidied, [&] { RemoveOldest(); });
    ReplaceFile(PathFor(key), {HeadFor(key, binary), binary}, Readers::kOwner);
  }));
  if (!failure) return;
  std::call_once(warned, [&] {
    host_.Log(GS_LOG_WARNING, "built kernels cannot be kept: ", failure->message);
  });
}

void BinaryCache::RemoveOldest() const {
  std::vector<std::tuple<time_t, size_t, std::string>> files;
  for (const std::string& name : ListFolder(folder_)) {
    const std::string path = StrCat(folder_, '/', name);
    struct stat status{};
    if (name.starts_with(kBinaryPrefix) && name.ends_with(".gscache") &&
        lstat(path.c_str(), &status) == 0) {
      files.emplace_back(status.st_mtime, status.st_size, path);
    }
  }
  std::ranges::sort(files, std::greater{});
  size_t total_bytes = 0;
  for (const auto& [time, bytes, path] : files) {
    total_bytes += bytes;
    if (total_bytes > kMaxFolderBytes) unlink(path.c_str());
  }
}

}  // namespace gs::gpu
