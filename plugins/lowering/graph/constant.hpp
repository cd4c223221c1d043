// The bytes of a constant. Its type and shape belong to the values that share it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "support/aligned_bytes.hpp"
#include "support/byte_source.hpp"
#include "support/staging.hpp"

namespace gs::lowering {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

// Thread-safe. One from a file takes no memory until bytes() is called, and whatever has to read
// that file throws if it has changed.
class Constant {
 public:
  enum class Origin { kComputed, kModelFile, kExternalFile, kCacheFile };

  explicit Constant(AlignedBytes bytes);
  Constant(std::shared_ptr<const FileImage> image, Bytes part, Origin origin);
  Constant(const std::shared_ptr<const ByteSource>& file, Extent part, Origin origin);
  static ConstantPtr CopyOf(Bytes bytes);

  size_t size() const { return extent_.size; }
  Origin origin() const { return origin_; }
  bool is_derived() const { return origin_ == Origin::kComputed || origin_ == Origin::kCacheFile; }
  bool is_mapped() const { return kind_ == FileImage::Kind::kMapping; }
  // False if it lies in a mapping, or in the caller's memory.
  bool has_own_memory() const { return kind_ == FileImage::Kind::kCopy; }
  bool IsAligned(size_t element_bytes) const;

  // They stay in memory from here on.
  Bytes bytes() const;

  // These leave no bytes in memory that were not there.
  void Read(size_t offset, std::span<std::byte> out) const;
  friend ConstantPtr ForOneUse(const ConstantPtr& constant, Staging* staging);

  // Reads every byte, the first time, unless its source or an earlier process knows the result.
  Digest digest() const;
  void AssumeDigest(const Digest& digest) const;
  // What the digest leaves out, and comparing it with another model's needs.
  Digest Fingerprint() const;

  // Whether each element, as a float32, has zeros in its lower half. It reads them only once.
  bool FitsBFloat16() const;

  // Says that the bytes will not be read again soon.
  void Evict() const;

 private:
  std::shared_ptr<const ByteSource> FileIfUnread() const;
  std::optional<Digest> Identity() const;
  void Scan(const std::function<bool(Bytes)>& visit) const;

  AlignedBytes computed_;
  Extent extent_;
  Origin origin_;
  FileImage::Kind kind_ = FileImage::Kind::kCopy;

  mutable std::mutex bytes_mutex_;
  mutable std::shared_ptr<const ByteSource> unread_;  // Until it is null, bytes_ is empty.
  mutable std::shared_ptr<const FileImage> image_;
  mutable Bytes bytes_;

  mutable std::mutex findings_mutex_;
  mutable std::optional<Digest> digest_;
  mutable std::optional<bool> fits_bfloat16_;
};

// The constant itself if it is in memory or small, otherwise a copy that ends with the result,
// or with the next use of the staging memory if that is given.
ConstantPtr ForOneUse(const ConstantPtr& constant, Staging* staging = nullptr);

// The constant itself if its elements can be read in place, otherwise a copy.
ConstantPtr Aligned(const ConstantPtr& constant, size_t element_bytes);

}  // namespace gs::lowering
