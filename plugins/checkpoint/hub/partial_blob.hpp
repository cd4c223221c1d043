// A blob that is being downloaded. It gets its name only once it is whole and has the right hash.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace gs::checkpoint {

// The caller holds the blob's lock. What has been written outlasts it, for the next to go on from.
class PartialBlob {
 public:
  // The blob's name is its SHA-256, or with 40 digits the SHA-1 that Git gives it.
  PartialBlob(std::string blob, size_t size);

  size_t written() const { return written_; }
  void Append(std::string_view piece);
  void StartAgain();

  // False, and nothing is kept, if it does not have the hash.
  bool Finish();

 private:
  void TakeOverEarlierPart() const;
  void ResetHash();
  [[noreturn]] void FailToWrite() const;

  std::string blob_;
  std::string path_;
  size_t size_;
  size_t written_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
};

}  // namespace gs::checkpoint
