#include "support/source_file.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/parallel_for.hpp"
#include "support/aligned_bytes.hpp"

namespace gs::lowering {
namespace {

// File systems count time in steps of up to two seconds, and stamp a write as it begins. For this
// long after a change, the next may leave no trace.
constexpr time_t kSettlingSeconds = 3;

bool IsSameTime(timespec a, timespec b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

// A model may have a file for each of thousands of weights.
bool CanSpare(int descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor) < limit.rlim_cur / 4;
}

}  // namespace

SourceFile::SourceFile(const std::string& path, FileAccess access)
    : file_(std::make_shared<OpenFile>(path)),
      at_first_(file_->Status()),
      was_fresh_(at_first_.st_ctim.tv_sec >= std::time(nullptr) - kSettlingSeconds),
      size_(at_first_.st_size),
      hashes_(DivideUp(size_, kBlockBytes)) {
  path_ = std::filesystem::absolute(path);
  if (access == FileAccess::kMap) image_ = std::make_shared<FileImage>(*file_, access);
  if (image_ && image_->bytes().size() != size_) FailAsChanged();
  if (!CanSpare(file_->descriptor())) file_.reset();
}

SourceFile::SourceFile(Bytes callers)
    : size_(callers.size()), image_(std::make_shared<FileImage>(callers)) {}

void SourceFile::Read(size_t offset, std::span<std::byte> out) const {
  if (path_.empty()) {
    std::ranges::copy(image_->bytes().subspan(offset, out.size()), out.begin());
    return;
  }
  const auto file = Opened();
  while (!out.empty()) {
    const size_t lead = offset % kBlockBytes;
    size_t count = std::min(out.size(), kPieceBytes) / kBlockBytes * kBlockBytes;
    if (lead == 0 && count > 0) {
      ReadBlocks(*file, offset, out.first(count));
    } else {
      std::array<std::byte, kBlockBytes> room;
      const std::span block(room.data(), std::min(kBlockBytes, size_ - (offset - lead)));
      ReadBlocks(*file, offset - lead, block);
      count = std::min(out.size(), kBlockBytes - lead);
      std::ranges::copy(block.subspan(lead, count), out.begin());
    }
    offset += count;
    out = out.subspan(count);
  }
}

Digest SourceFile::DigestOfAll(size_t thread_limit) const {
  constexpr size_t kShareBytes = size_t{4} << 20;
  std::vector<Digest> shares(DivideUp(size_, kShareBytes));
  ParallelFor(shares.size(), thread_limit, [&](size_t i) {
    const Extent share{i * kShareBytes, std::min(kShareBytes, size_ - i * kShareBytes)};
    Digester digester;
    Scan(share, [&](Bytes piece) {
      digester.Add(piece);
      return true;
    });
    shares[i] = digester.Result();
  });
  return DigestOf(std::as_bytes(std::span(shares)));
}

void SourceFile::RequireUnchanged() const {
  if (path_.empty()) return;
  const std::lock_guard lock(comparing_);
  const struct stat now = Opened()->Status();
  if (has_changed_ || now.st_size != at_first_.st_size ||
      !IsSameTime(now.st_mtim, at_first_.st_mtim)) {
    FailAsChanged();
  }
  // A writer can set the other time back, but not this one. Renaming and chmod also move it.
  const bool is_in_doubt = was_fresh_ || !IsSameTime(now.st_ctim, at_first_.st_ctim);
  if (is_in_doubt && (has_news_.exchange(false) || image_)) ReadAllAgain();
}

std::shared_ptr<const OpenFile> SourceFile::Opened() const {
  if (file_) return file_;
  auto file = WithContext([&] { return std::make_shared<OpenFile>(path_); }, path_);
  if (file->Status().st_ino != at_first_.st_ino) FailAsChanged();
  return file;
}

void SourceFile::ReadBlocks(const OpenFile& file, size_t offset, std::span<std::byte> out) const {
  if (!WithContext([&] { return file.Read(offset, out); }, path_)) FailAsChanged();
  for (size_t at = 0; at < out.size(); at += kBlockBytes) {
    const uint64_t hash = DigestOf(out.subspan(at, std::min(kBlockBytes, out.size() - at))).low | 1;
    uint64_t known = 0;
    if (hashes_[(offset + at) / kBlockBytes].compare_exchange_strong(known, hash)) {
      has_news_ = true;
    } else if (known != hash) {
      FailAsChanged();
    }
  }
}

void SourceFile::ReadAllAgain() const {
  const auto is_read = [](const std::atomic<uint64_t>& hash) { return hash != 0; };
  const auto offset_of = [&](auto block) {
    return std::min(static_cast<size_t>(block - hashes_.begin()) * kBlockBytes, size_);
  };
  for (auto last = hashes_.begin(); last != hashes_.end();) {
    const auto first = std::find_if(last, hashes_.end(), is_read);
    last = std::find_if_not(first, hashes_.end(), is_read);
    Scan({offset_of(first), offset_of(last) - offset_of(first)}, [](Bytes) { return true; });
  }
}

void SourceFile::FailAsChanged() const {
  has_changed_ = true;
  Fail(GS_IO_ERROR, path_, " changed while the model was loading; load it again");
}

}  // namespace gs::lowering
