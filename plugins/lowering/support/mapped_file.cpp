#include "support/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "gearshift/cpp/error.hpp"

namespace gs::lowering {
namespace {

[[noreturn]] void FailWithErrno(const char* action) {
  const int error = errno;
  Fail(error == ENOENT || error == ENOTDIR ? GS_NOT_FOUND : GS_IO_ERROR, "cannot ", action,
       " the file: ", std::generic_category().message(error));
}

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) FailWithErrno("open");
  Require(!S_ISDIR(status.st_mode), "it is a folder, not a file");
  Require(S_ISREG(status.st_mode), "it is not a regular file, so it cannot be mapped");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) FailWithErrno("map");
  bytes_ = {static_cast<const std::byte*>(address), size};
  is_mapping_ = true;
}

MappedFile::~MappedFile() {
  if (is_mapping_) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace gs::lowering
