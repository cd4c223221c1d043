#include "onnx/produced_data.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::lowering {
namespace {

gs_status* ReadLentFile(const gs_source_file* self, size_t offset, size_t bytes, void* out) {
  return Guard([&] {
    Require(offset <= self->bytes && bytes <= self->bytes - offset, "a file of ", self->bytes,
            " bytes has no ", bytes, " at offset ", offset);
    static_cast<const LentFile*>(self)->file->Read(offset, {static_cast<std::byte*>(out), bytes});
  });
}

}  // namespace

LentFile::LentFile(const std::string& path)
    : gs_source_file{.struct_size = sizeof(gs_source_file), .read = ReadLentFile},
      file(std::make_shared<SourceFile>(path, FileAccess::kCopy)) {
  bytes = file->size();
}

Digest Provenance::Fingerprint() const {
  const std::lock_guard lock(mutex_);
  if (!fingerprint_) {
    std::string text = identities;
    for (const LentFile& lent : files) AppendTo(text, lent.file->DigestOfAll(thread_limit));
    fingerprint_ = DigestOf(text);
  }
  return *fingerprint_;
}

ProducedData::ProducedData(const gs_produced_data& data,
                           std::shared_ptr<const Provenance> provenance)
    : provenance_(std::move(provenance)),
      context_(data.context, data.release),
      data_(data),
      identity_(DigestOf(data.identity)) {}

void ProducedData::Read(size_t offset, std::span<std::byte> out) const {
  if (!out.empty()) Check(data_.read(context_.get(), offset, out.size(), out.data()));
}

std::optional<Digest> ProducedData::IdentityOf(Extent part) const {
  return DigestOf(StrCat(identity_, part.offset, '+', part.size));
}

}  // namespace gs::lowering
