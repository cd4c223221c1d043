#include "graph/constant.hpp"

#include <algorithm>
#include <cstring>

namespace gs::lowering {
namespace {

std::shared_ptr<const FileImage> ImageOfPart(const ByteSource& file, Extent part) {
  return std::make_shared<FileImage>(
      part.size, [&](std::span<std::byte> out) { file.Read(part.offset, out); });
}

std::shared_ptr<const FileImage> StagedPart(const ByteSource& file, Extent part, Staging& staging) {
  const std::span<std::byte> room = staging.Take(part.size);
  file.Read(part.offset, room);
  return std::make_shared<FileImage>(Bytes(room));
}

bool LowerHalvesAreZero(Bytes floats) {
  constexpr size_t kStretchBytes = 4096;  // Most weights show at once that they do not fit.
  for (size_t first = 0; first < floats.size(); first += kStretchBytes) {
    const Bytes stretch = floats.subspan(first, std::min(kStretchBytes, floats.size() - first));
    uint32_t seen = 0;
    for (size_t at = 0; at + sizeof(float) <= stretch.size(); at += sizeof(float)) {
      uint32_t bits = 0;
      std::memcpy(&bits, &stretch[at], sizeof bits);
      seen |= bits;
    }
    if (static_cast<uint16_t>(seen) != 0) return false;
  }
  return true;
}

}  // namespace

Constant::Constant(AlignedBytes bytes)
    : computed_(std::move(bytes)),
      extent_{.size = computed_.size()},
      origin_(Origin::kComputed),
      bytes_(computed_.data(), computed_.size()) {}

Constant::Constant(std::shared_ptr<const FileImage> image, Bytes part, Origin origin)
    : extent_{.size = part.size()},
      origin_(origin),
      kind_(image->kind()),
      image_(std::move(image)),
      bytes_(part) {}

Constant::Constant(const std::shared_ptr<const ByteSource>& file, Extent part, Origin origin)
    : extent_(part), origin_(origin), image_(file->image()) {
  if (image_) {
    kind_ = image_->kind();
    bytes_ = image_->bytes().subspan(part.offset, part.size);
  } else {
    unread_ = file;
  }
}

ConstantPtr Constant::CopyOf(Bytes bytes) {
  AlignedBytes copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return std::make_shared<Constant>(std::move(copy));
}

bool Constant::IsAligned(size_t element_bytes) const {
  return has_own_memory() || reinterpret_cast<uintptr_t>(bytes().data()) % element_bytes == 0;
}

Bytes Constant::bytes() const {
  const std::lock_guard lock(bytes_mutex_);
  if (unread_) {
    image_ = ImageOfPart(*unread_, extent_);
    bytes_ = image_->bytes();
    unread_.reset();
  }
  return bytes_;
}

void Constant::Read(size_t offset, std::span<std::byte> out) const {
  if (const auto file = FileIfUnread()) {
    file->Read(extent_.offset + offset, out);
  } else {
    std::ranges::copy(bytes().subspan(offset, out.size()), out.begin());
    Evict();  // All of it, since a page fault maps the neighbours as well.
  }
}

Digest Constant::digest() const {
  const std::lock_guard lock(findings_mutex_);
  if (!digest_) digest_ = Identity();
  if (!digest_) {
    Digester digester;
    Scan([&](Bytes piece) {
      digester.Add(piece);
      return true;
    });
    digest_ = digester.Result();
  }
  return *digest_;
}

void Constant::AssumeDigest(const Digest& digest) const {
  const std::lock_guard lock(findings_mutex_);
  if (!digest_) digest_ = digest;
}

Digest Constant::Fingerprint() const {
  const std::lock_guard lock(bytes_mutex_);
  return unread_ ? unread_->Fingerprint() : Digest();
}

bool Constant::FitsBFloat16() const {
  const std::lock_guard lock(findings_mutex_);
  if (!fits_bfloat16_) {
    bool fits = true;
    Scan([&](Bytes piece) { return fits = LowerHalvesAreZero(piece); });
    fits_bfloat16_ = fits;
  }
  return *fits_bfloat16_;
}

void Constant::Evict() const {
  if (is_mapped()) image_->Evict(bytes_);
}

// Null for a small one too, which is cheaper to keep than to read twice.
std::shared_ptr<const ByteSource> Constant::FileIfUnread() const {
  if (size() <= ByteSource::kBlockBytes) return nullptr;
  const std::lock_guard lock(bytes_mutex_);
  return unread_;
}

std::optional<Digest> Constant::Identity() const {
  const auto file = FileIfUnread();
  return file ? file->IdentityOf(extent_) : std::nullopt;
}

void Constant::Scan(const std::function<bool(Bytes)>& visit) const {
  if (const auto file = FileIfUnread()) {
    file->Scan(extent_, visit);
  } else {
    visit(bytes());
    Evict();
  }
}

ConstantPtr ForOneUse(const ConstantPtr& constant, Staging* staging) {
  const auto file = constant->FileIfUnread();
  if (!file) return constant;
  const auto image = staging != nullptr ? StagedPart(*file, constant->extent_, *staging)
                                        : ImageOfPart(*file, constant->extent_);
  return std::make_shared<Constant>(image, image->bytes(), constant->origin());
}

ConstantPtr Aligned(const ConstantPtr& constant, size_t element_bytes) {
  return constant->IsAligned(element_bytes) ? constant : Constant::CopyOf(constant->bytes());
}

}  // namespace gs::lowering
