#include "support/open_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "gearshift/cpp/error.hpp"

namespace gs::lowering {

void FailOnFile(const char* action) {
  const int error = errno;
  Fail(error == ENOENT || error == ENOTDIR ? GS_NOT_FOUND : GS_IO_ERROR, "cannot ", action,
       " the file: ", std::generic_category().message(error));
}

OpenFile::OpenFile(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) FailOnFile("open");
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
OpenFile::OpenFile(const std::string& path)
    : OpenFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const mode_t mode = Status().st_mode;
  Require(!S_ISDIR(mode), "it is a folder, not a file");
  Require(S_ISREG(mode), "it is not a regular file");
}

OpenFile::~OpenFile() { close(descriptor_); }

struct stat OpenFile::Status() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) FailOnFile("examine");
  return status;
}

bool OpenFile::Read(size_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) FailOnFile("read");
    offset += count;
    out = out.subspan(count);
  }
  return true;
}

}  // namespace gs::lowering
