#include "hub/partial_blob.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <random>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/steps/amounts.hpp"
#include "hub/hub_id.hpp"

namespace gs::checkpoint {
namespace {

// Other tools' parts need not be the start of their file.
constexpr std::string_view kPartEnding = ".gearshift.incomplete";

}  // namespace

PartialBlob::PartialBlob(std::string blob, size_t size)
    : blob_(std::move(blob)),
      path_(StrCat(blob_, '.', std::random_device()(), kPartEnding)),
      size_(size),
      file_(nullptr, std::fclose),
      hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  MakeFolder(FolderOf(blob_));
  TakeOverEarlierPart();
  file_.reset(std::fopen(path_.c_str(), "a+be"));
  if (!file_) FailToWrite();
  ResetHash();
  std::vector<char> piece(size_t{1} << 20);
  while (std::feof(file_.get()) == 0 && std::ferror(file_.get()) == 0) {
    const size_t count = std::fread(piece.data(), 1, piece.size(), file_.get());
    EVP_DigestUpdate(hash_.get(), piece.data(), count);
    written_ += count;
  }
  if (written_ > size_ || std::ferror(file_.get()) != 0) StartAgain();

  std::error_code error;
  const uintmax_t room = std::filesystem::space(path_, error).available;
  if (!error && room < size_ - written_) {
    Fail(GS_IO_ERROR, "it needs ", BytesText(size_ - written_), ", but ", FolderOf(blob_),
         " has only ", BytesText(room), " free; HF_HOME moves the cache");
  }
}

void PartialBlob::TakeOverEarlierPart() const {
  for (const std::string& name : ListFolder(FolderOf(blob_))) {
    if (!name.starts_with(BaseName(blob_)) || !name.ends_with(kPartEnding)) continue;
    if (std::rename(StrCat(FolderOf(blob_), '/', name).c_str(), path_.c_str()) == 0) return;
  }
}

void PartialBlob::ResetHash() {
  const bool is_gits = IsCommit(BaseName(blob_));
  if (!hash_ || EVP_DigestInit(hash_.get(), is_gits ? EVP_sha1() : EVP_sha256()) != 1) {
    Fail(GS_FAILED, "OpenSSL cannot hash the file");
  }
  const std::string header = StrCat("blob ", size_, '\0');
  if (is_gits) EVP_DigestUpdate(hash_.get(), header.data(), header.size());
}

void PartialBlob::Append(std::string_view piece) {
  if (piece.size() > size_ - written_) {
    StartAgain();
    Fail(GS_IO_ERROR, "the server sends more than the ", size_, " bytes that it has announced");
  }
  if (std::fwrite(piece.data(), 1, piece.size(), file_.get()) != piece.size()) FailToWrite();
  EVP_DigestUpdate(hash_.get(), piece.data(), piece.size());
  written_ += piece.size();
}

void PartialBlob::StartAgain() {
  if (std::fflush(file_.get()) != 0 || ftruncate(fileno(file_.get()), 0) != 0) FailToWrite();
  written_ = 0;
  ResetHash();
}

bool PartialBlob::Finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal(hash_.get(), digest.data(), &length);
  if (fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + length, "")) !=
      BaseName(blob_)) {
    std::remove(path_.c_str());
    return false;
  }
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0 ||
      std::rename(path_.c_str(), blob_.c_str()) != 0) {
    FailToWrite();
  }
  return true;
}

void PartialBlob::FailToWrite() const {
  Fail(GS_IO_ERROR, path_, ": cannot write the file: ", std::generic_category().message(errno));
}

}  // namespace gs::checkpoint
