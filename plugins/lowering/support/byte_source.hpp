// Where a constant's bytes come from, for as long as they are not in memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "support/digest.hpp"
#include "support/file_image.hpp"

namespace gs::lowering {

// Thread-safe.
class ByteSource {
 public:
  static constexpr size_t kBlockBytes = size_t{16} << 10;

  virtual ~ByteSource() = default;

  virtual size_t size() const = 0;

  // All of it, if it is mapped or the caller's. Otherwise null.
  virtual std::shared_ptr<const FileImage> image() const { return nullptr; }

  virtual void Read(size_t offset, std::span<std::byte> out) const = 0;

  // Stands for the digest of a part's bytes, if there is one that needs no reading. It tells
  // parts apart within one model, and together with the fingerprint among all models.
  virtual std::optional<Digest> IdentityOf(Extent /*part*/) const { return std::nullopt; }
  virtual Digest Fingerprint() const { return {}; }

  // Reads a part in pieces that fit the processor's cache, for as long as visit returns true.
  void Scan(Extent part, const std::function<bool(Bytes)>& visit) const;

 protected:
  static constexpr size_t kPieceBytes = 8 * kBlockBytes;
};

}  // namespace gs::lowering
