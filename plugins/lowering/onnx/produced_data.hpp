// External data that a model source makes when it is asked, and the files that it makes it from.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "gearshift/draft/model_source.h"
#include "support/source_file.hpp"

namespace gs::lowering {

struct LentFile : gs_source_file {
  explicit LentFile(const std::string& path);

  std::shared_ptr<const SourceFile> file;
};

// What all the produced data of one model come from.
class Provenance {
 public:
  // Reads all the files, the first time. Any process finds the same for the same checkpoint.
  Digest Fingerprint() const;

  std::deque<LentFile> files;
  std::string identities;
  decltype(gs_model_reader::read) reader = nullptr;
  size_t thread_limit = 1;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Digest> fingerprint_;
};

class ProducedData final : public ByteSource {
 public:
  // Takes over the duty to release it.
  ProducedData(const gs_produced_data& data, std::shared_ptr<const Provenance> provenance);

  size_t size() const override { return data_.bytes; }
  void Read(size_t offset, std::span<std::byte> out) const override;
  std::optional<Digest> IdentityOf(Extent part) const override;
  Digest Fingerprint() const override { return provenance_->Fingerprint(); }

 private:
  std::shared_ptr<const Provenance> provenance_;  // Its files outlive the context.
  std::shared_ptr<void> context_;
  gs_produced_data data_;
  Digest identity_;
};

}  // namespace gs::lowering
