// The bytes of a constant. Its type and shape belong to the values that share it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "support/aligned_bytes.hpp"
#include "support/mapped_file.hpp"

namespace gs::lowering {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  enum class Origin { kComputed, kModelFile, kExternalFile };
  using Digest = std::pair<uint64_t, uint64_t>;

  explicit Constant(AlignedBytes bytes);
  Constant(std::shared_ptr<const MappedFile> file, Bytes part, Origin origin);
  static ConstantPtr CopyOf(Bytes bytes);

  Bytes bytes() const { return bytes_; }
  Origin origin() const { return origin_; }
  bool is_mapped() const { return file_ != nullptr; }
  bool IsAligned(size_t element_bytes) const;

  // Reads every byte, the first time.
  Digest digest() const;

  // Says that the bytes will not be read again soon.
  void Evict() const;

 private:
  AlignedBytes owned_;
  std::shared_ptr<const MappedFile> file_;
  Bytes bytes_;
  Origin origin_;
  mutable std::once_flag digested_;
  mutable Digest digest_;
};

// The constant itself if its elements can be read in place, otherwise a copy.
ConstantPtr Aligned(const ConstantPtr& constant, size_t element_bytes);

}  // namespace gs::lowering
