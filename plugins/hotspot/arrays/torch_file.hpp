// What torch.save writes: a ZIP archive with a pickle, and an entry for each tensor's storage.
#pragma once

#include <string>
#include <string_view>

#include "arrays/count_tensor.hpp"
#include "arrays/pickle.hpp"
#include "arrays/zip_archive.hpp"

namespace gs::hotspot {

// Compression, zero strides and shared storages let a small file describe much data. What is read
// from one file may add up to this many times its size, plus the allowance.
inline constexpr size_t kMaxTorchExpansion = 256;
inline constexpr size_t kTorchAllowanceBytes = size_t{16} << 20;

// For a tensor whose windows interleave in its storage, so that it cannot be streamed.
inline constexpr size_t kMaxUnstreamedBytes = size_t{256} << 20;

// These judge by a file's first bytes.
bool IsZip(std::string_view head);
bool IsTorchFile(std::string_view head);
bool IsLegacyTorchFile(std::string_view head);

struct TorchTensor {
  CountTensor layout;
  std::string entry;
  size_t offset = 0;  // In elements.
};

// Its errors leave naming the file to the caller.
class TorchFile {
 public:
  explicit TorchFile(const std::string& path);

  Pickle ReadPickle();

  // Its first bytes, which hold the first keys of a dict.
  std::string PickleHead() const;

  static bool IsTensor(PickleValue value) { return value.kind == PickleValue::kCall; }

  // Checks that every element lies within the storage.
  TorchTensor Tensor(const Pickle& pickle, PickleValue value);

  void ForEachMatrix(const TorchTensor& tensor, const MatrixVisitor& visit) const;

  // They borrow this file.
  ExpertWindows Windows(const TorchTensor& tensor) const {
    return tensor.layout.Windows(
        [this, tensor](const MatrixVisitor& visit) { ForEachMatrix(tensor, visit); });
  }

 private:
  void Spend(size_t bytes);

  ZipArchive archive_;
  std::string folder_;  // With its slash.
  size_t budget_bytes_;
};

}  // namespace gs::hotspot
