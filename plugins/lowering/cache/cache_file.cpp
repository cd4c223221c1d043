#include "cache/cache_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::lowering {
namespace {

constexpr std::array<char, 8> kCacheMagic = {'G', 'S', 'C', 'A', 'C', 'H', 'E', '\0'};

struct CacheHeader {
  std::array<char, 8> magic = kCacheMagic;
  uint64_t format = kCacheFormat;
  Digest identity;
  Digest checksum;
  uint64_t part_count = 0;
};

size_t Padded(size_t bytes) { return RoundUp(bytes, GS_BLOCK_ALIGNMENT); }
size_t EndOfTable(size_t part_count) { return sizeof(CacheHeader) + part_count * sizeof(uint64_t); }

// Returns the first bytes of rest, and drops them and their padding from it.
Bytes TakePadded(Bytes& rest, size_t bytes) {
  Require(bytes <= rest.size() && Padded(bytes) <= rest.size(), "it is cut short");
  const Bytes taken = rest.first(bytes);
  const auto is_zero = [](std::byte byte) { return byte == std::byte{}; };
  Require(std::ranges::all_of(rest.first(Padded(bytes)).subspan(bytes), is_zero), "it is damaged");
  rest = rest.subspan(Padded(bytes));
  return taken;
}

std::shared_ptr<const FileImage> TrustedImage(const std::string& path, FileAccess access) {
  const OpenFile file(path);
  const struct stat status = file.Status();
  Require(status.st_uid == geteuid() || status.st_uid == 0, "it belongs to another user");
  Require((status.st_mode & (S_IWGRP | S_IWOTH)) == 0, "other users may write to it");
  return std::make_shared<FileImage>(file, access);
}

}  // namespace

CacheFile::CacheFile(const std::string& path, const Digest& identity, FileAccess access) {
  const auto file = TrustedImage(path, access);
  Bytes rest = file->bytes();
  CacheHeader header;
  Require(rest.size() >= sizeof(header), "it is cut short");
  std::memcpy(&header, rest.data(), sizeof(header));
  Require(header.magic == kCacheMagic, "it is not a cache file");
  Require(header.format == kCacheFormat, "it has format ", header.format, ", not ", kCacheFormat);
  Require(header.identity == identity, "it belongs to another entry");
  Require(header.part_count <= rest.size(), "it is cut short");
  checksum_ = header.checksum;

  const Bytes table = TakePadded(rest, EndOfTable(header.part_count));
  for (size_t i = 0; i < header.part_count; ++i) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, &table[EndOfTable(i)], sizeof(bytes));
    parts_.emplace_back(file, TakePadded(rest, bytes), Constant::Origin::kCacheFile);
  }
  Require(rest.empty(), "it is too long");
}

size_t CacheFile::SizeFor(std::span<const Bytes> parts) {
  size_t total = Padded(EndOfTable(parts.size()));
  for (const Bytes part : parts) total += Padded(part.size());
  return total;
}

void CacheFile::Write(const std::string& path, const Digest& identity,
                      const std::vector<Bytes>& parts, size_t thread_limit) {
  const CacheHeader header{.identity = identity,
                           .checksum = DigestsOf({&parts, 1}, thread_limit)[0],
                           .part_count = parts.size()};
  std::vector<uint64_t> sizes(parts.size());
  std::ranges::transform(parts, sizes.begin(), &Bytes::size);

  static constexpr std::byte kZeros[GS_BLOCK_ALIGNMENT] = {};
  std::vector<std::string_view> pieces;
  const auto add = [&](Bytes bytes) {
    pieces.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  const auto pad = [&](size_t bytes) { add({kZeros, Padded(bytes) - bytes}); };
  add(std::as_bytes(std::span(&header, 1)));
  add(std::as_bytes(std::span(sizes)));
  pad(EndOfTable(parts.size()));
  for (const Bytes part : parts) {
    add(part);
    pad(part.size());
  }
  // No fsync: what a power cut leaves behind fails its checksum.
  ReplaceFile(path, pieces, Readers::kOwner);
}

std::vector<Bytes> CacheFile::AllParts() const {
  std::vector<Bytes> all(parts_.size());
  std::ranges::transform(parts_, all.begin(), &Constant::bytes);
  return all;
}

ConstantPtr CacheFile::Part(size_t index) const {
  Require(index < parts_.size(), "it has no part ", index);
  return {shared_from_this(), &parts_[index]};
}

}  // namespace gs::lowering
