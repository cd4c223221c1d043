#include "graph/constant.hpp"

#include <algorithm>
#include <cstring>

#include "gearshift/cpp/file_pages.hpp"

namespace gs::lowering {

Constant::Constant(AlignedBytes bytes)
    : owned_(std::move(bytes)), bytes_(owned_.data(), owned_.size()), origin_(Origin::kComputed) {}

Constant::Constant(std::shared_ptr<const MappedFile> file, Bytes part, Origin origin)
    : file_(std::move(file)), bytes_(part), origin_(origin) {}

ConstantPtr Constant::CopyOf(Bytes bytes) {
  AlignedBytes copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return std::make_shared<Constant>(std::move(copy));
}

bool Constant::IsAligned(size_t element_bytes) const {
  return reinterpret_cast<uintptr_t>(bytes_.data()) % element_bytes == 0;
}

Digest Constant::digest() const {
  std::call_once(digested_, [this] {
    digest_ = DigestOf(bytes_);
    Evict();
  });
  return digest_;
}

void Constant::AssumeDigest(const Digest& digest) const {
  std::call_once(digested_, [&] { digest_ = digest; });
}

bool Constant::FitsBFloat16() const {
  std::call_once(scanned_, [this] {
    constexpr size_t kStretchBytes = 4096;  // Most weights show at once that they do not fit.
    fits_bfloat16_ = true;
    for (size_t first = 0; fits_bfloat16_ && first < bytes_.size(); first += kStretchBytes) {
      const Bytes stretch = bytes_.subspan(first, std::min(kStretchBytes, bytes_.size() - first));
      uint32_t seen = 0;
      for (size_t at = 0; at + sizeof(float) <= stretch.size(); at += sizeof(float)) {
        uint32_t bits = 0;
        std::memcpy(&bits, &stretch[at], sizeof bits);
        seen |= bits;
      }
      fits_bfloat16_ = static_cast<uint16_t>(seen) == 0;
    }
    Evict();
  });
  return fits_bfloat16_;
}

void Constant::Evict() const {
  if (is_mapped()) EvictFilePages(bytes_);
}

ConstantPtr Aligned(const ConstantPtr& constant, size_t element_bytes) {
  return constant->IsAligned(element_bytes) ? constant : Constant::CopyOf(constant->bytes());
}

}  // namespace gs::lowering
