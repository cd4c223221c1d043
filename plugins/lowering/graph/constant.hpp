// The bytes of a constant. Its type and shape belong to the values that share it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "support/aligned_bytes.hpp"
#include "support/digest.hpp"
#include "support/mapped_file.hpp"

namespace gs::lowering {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  enum class Origin { kComputed, kModelFile, kExternalFile, kCacheFile };

  explicit Constant(AlignedBytes bytes);
  Constant(std::shared_ptr<const MappedFile> file, Bytes part, Origin origin);
  static ConstantPtr CopyOf(Bytes bytes);

  Bytes bytes() const { return bytes_; }
  Origin origin() const { return origin_; }
  bool is_derived() const { return origin_ == Origin::kComputed || origin_ == Origin::kCacheFile; }
  bool is_mapped() const { return file_ != nullptr && file_->is_mapping(); }
  bool IsAligned(size_t element_bytes) const;

  // Reads every byte, the first time, unless an earlier process's result has been taken over.
  Digest digest() const;
  void AssumeDigest(const Digest& digest) const;

  // Whether each element, as a float32, has zeros in its lower half. It reads them only once.
  bool FitsBFloat16() const;

  // Says that the bytes will not be read again soon.
  void Evict() const;

 private:
  AlignedBytes owned_;
  std::shared_ptr<const MappedFile> file_;
  Bytes bytes_;
  Origin origin_;
  mutable std::once_flag digested_;
  mutable Digest digest_;
  mutable std::once_flag scanned_;
  mutable bool fits_bfloat16_ = false;
};

// The constant itself if its elements can be read in place, otherwise a copy.
ConstantPtr Aligned(const ConstantPtr& constant, size_t element_bytes);

}  // namespace gs::lowering
