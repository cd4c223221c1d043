// Text files that a step writes again and again.
#include "steps/own_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/csv_cells.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::model {
namespace {

constexpr size_t kMaxOwnFileBytes = size_t{64} << 20;

}  // namespace

bool PrepareOwnFile(const std::string& path, std::string_view mark) {
  MakeFolder(FolderOf(path));
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) return false;
  Require(S_ISREG(found.st_mode), path, ": it is not a file");
  if (found.st_size == 0) return false;
  std::string text;
  const OwnedStatus unreadable(Guard([&] { text = ReadTextFile(path, kMaxOwnFileBytes); }));
  Require(text.starts_with(mark), path, ": it does not open with \"", TrimCell(mark),
          "\", so it is left as it is; name another file, or remove it");
  return true;
}

// Where the file system has no locks, the file is still replaced whole.
FolderLock::FolderLock(const std::string& file)
    : descriptor_(open(FolderOf(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace gs::model
