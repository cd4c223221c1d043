// Reads the entries of a ZIP file from start to end, through libzip.
#include "arrays/zip_archive.hpp"

#include <zip.h>

#include <algorithm>
#include <array>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {

void ZipEntry::Close::operator()(zip_file* file) const { zip_fclose(file); }

ZipEntry::ZipEntry(zip_file* file, std::string name, size_t size)
    : file_(file), name_(std::move(name)), left_(size) {}

size_t ZipEntry::ReadSome(std::span<std::byte> bytes) {
  const zip_int64_t count = zip_fread(file_.get(), bytes.data(), bytes.size());
  if (count < 0) Fail(GS_INVALID_ARGUMENT, name_, " is damaged: ", zip_file_strerror(file_.get()));
  return count;
}

void ZipEntry::Read(std::span<std::byte> bytes) {
  Require(bytes.size() <= left_ && ReadSome(bytes) == bytes.size(), name_, " is cut short");
  left_ -= bytes.size();
}

void ZipEntry::Skip(size_t count) {
  std::array<std::byte, 16384> ignored;
  while (count > 0) {
    const size_t piece = std::min(count, ignored.size());
    Read(std::span(ignored).first(piece));
    count -= piece;
  }
}

void ZipEntry::Finish() {
  Skip(left_);
  std::array<std::byte, 1> surplus{};
  Require(ReadSome(surplus) == 0, name_, " is longer than the archive's directory says");
}

void ZipArchive::Discard::operator()(zip* archive) const { zip_discard(archive); }

ZipArchive::ZipArchive(const std::string& path) {
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (archive_ != nullptr) return;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = code == ZIP_ER_NOZIP ? "it is cut short" : zip_error_strerror(&error);
  zip_error_fini(&error);
  Fail(GS_INVALID_ARGUMENT, "cannot open it as a ZIP archive: ", reason);
}

std::vector<std::string> ZipArchive::Names() const {
  std::vector<std::string> names;
  const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
  for (zip_int64_t index = 0; index < count; ++index) {
    if (const char* name = zip_get_name(archive_.get(), index, 0)) names.emplace_back(name);
  }
  return names;
}

std::optional<std::string> ZipArchive::FindInTopFolder(std::string_view name) const {
  for (const std::string& path : Names()) {
    if (path.substr(path.find('/') + 1) == name) return path;
  }
  return std::nullopt;
}

bool ZipArchive::Has(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

size_t ZipArchive::Size(const std::string& name) const {
  zip_stat_t status;
  Require(zip_stat(archive_.get(), name.c_str(), 0, &status) == 0, "the archive lacks ", name);
  return status.size;
}

ZipEntry ZipArchive::Open(const std::string& name) const {
  const size_t size = Size(name);
  zip_file* file = zip_fopen(archive_.get(), name.c_str(), 0);
  if (file == nullptr) {
    Fail(GS_INVALID_ARGUMENT, "cannot read ", name, ": ", zip_strerror(archive_.get()));
  }
  return {file, name, size};
}

std::string ZipArchive::ReadWhole(const std::string& name, size_t max_bytes) const {
  const size_t size = Size(name);
  Require(size <= max_bytes, name, " has ", size, " bytes; the limit is ", max_bytes);
  std::string contents(size, '\0');
  ZipEntry entry = Open(name);
  entry.Read(std::as_writable_bytes(std::span(contents)));
  entry.Finish();
  return contents;
}

}  // namespace gs::hotspot
