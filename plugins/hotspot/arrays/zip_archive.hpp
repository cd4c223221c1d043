// Reads the entries of a ZIP file from start to end, through libzip.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct zip;
struct zip_file;

namespace gs::hotspot {

// It must not outlive its archive.
class ZipEntry {
 public:
  // These take exactly as many bytes as were asked for.
  void Read(std::span<std::byte> bytes);
  void Skip(size_t count);

  // Reads what is left, since only then is the checksum compared.
  void Finish();

 private:
  friend class ZipArchive;
  struct Close {
    void operator()(zip_file* file) const;
  };

  ZipEntry(zip_file* file, std::string name, size_t size);
  size_t ReadSome(std::span<std::byte> bytes);

  std::unique_ptr<zip_file, Close> file_;
  std::string name_;
  size_t left_;
};

class ZipArchive {
 public:
  explicit ZipArchive(const std::string& path);

  std::vector<std::string> Names() const;

  // The full name of an entry with this name in any top folder.
  std::optional<std::string> FindInTopFolder(std::string_view name) const;

  bool Has(const std::string& name) const;

  // After decompression.
  size_t Size(const std::string& name) const;

  ZipEntry Open(const std::string& name) const;
  std::string ReadWhole(const std::string& name, size_t max_bytes) const;

 private:
  struct Discard {
    void operator()(zip* archive) const;
  };

  std::unique_ptr<zip, Discard> archive_;
};

}  // namespace gs::hotspot
