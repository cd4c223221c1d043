// Writing a whole file, so that only its content changes.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <optional>
#include <random>
#include <system_error>
#include <thread>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs {
namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::chrono::seconds kTimeForReader{5};
constexpr mode_t kOwnerMode = 0600;
constexpr mode_t kUsualMode = 0666;

template <typename Result>
Result OrThrow(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

class OutputFile {
 public:
  explicit OutputFile(int descriptor) : descriptor_(OrThrow(descriptor)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  void TakePermissionsOf(const std::string& path, const struct stat& old) const {
    constexpr const char* kAccessList = "system.posix_acl_access";
    constexpr size_t kMaxListBytes = 65536;
    const bool keeps_group = fchown(descriptor_, old.st_uid, old.st_gid) == 0 ||
                             fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid) == 0;
    std::string list(kMaxListBytes, '\0');
    if (const ssize_t size = getxattr(path.c_str(), kAccessList, list.data(), list.size());
        size > 0) {
      OrThrow(fsetxattr(descriptor_, kAccessList, list.data(), size, 0));
    } else {
      fremovexattr(descriptor_, kAccessList);  // The folder may have handed one down.
    }
    // Another group must not inherit the old one's rights. A failure leaves the file private.
    fchmod(descriptor_, old.st_mode & (keeps_group ? 0777 : 0707));
  }

  void WriteAndClose(const Pieces& pieces) {
    for (std::string_view rest : pieces) {
      while (!rest.empty()) {
        rest.remove_prefix(
            OrThrow(TEMP_FAILURE_RETRY(write(descriptor_, rest.data(), rest.size()))));
      }
    }
    OrThrow(close(std::exchange(descriptor_, -1)));
  }

 private:
  int descriptor_;
};

// Where a chain of links ends, whether or not a file is there. Nothing if it leads to an open
// descriptor, as /dev/stdout does: its owner would go on writing to the file that was replaced.
std::optional<std::string> EndOfLinks(std::filesystem::path path) {
  while (is_symlink(path)) {
    const std::filesystem::path folder = canonical(absolute(path).parent_path());
    if (folder.native().starts_with("/proc/")) return std::nullopt;
    path = folder / read_symlink(path);
  }
  return path;
}

// A plain open would wait for ever on a pipe that nobody reads.
void WriteInto(const std::string& path, const Pieces& pieces) {
  const auto limit = std::chrono::steady_clock::now() + kTimeForReader;
  int descriptor = -1;
  while ((descriptor = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0 &&
         errno == ENXIO && std::filesystem::is_fifo(path)) {
    if (std::chrono::steady_clock::now() > limit)
      Fail(GS_IO_ERROR, path, ": nothing reads the pipe");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  OutputFile file(descriptor);
  OrThrow(fcntl(descriptor, F_SETFL, O_APPEND));
  file.WriteAndClose(pieces);
}

void WriteAndRename(const std::string& path, const Pieces& pieces, mode_t mode,
                    const struct stat* old = nullptr) {
  // Containers that share a folder have the same process ids.
  const std::string draft = StrCat(path, ".", std::random_device()(), ".tmp");
  OutputFile file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  try {
    if (old != nullptr) file.TakePermissionsOf(path, *old);
    file.WriteAndClose(pieces);
    OrThrow(std::rename(draft.c_str(), path.c_str()));
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

void WriteWhereUserPoints(const std::string& path, const Pieces& pieces) {
  // The system follows the links first, so that it refuses loops and those that it distrusts.
  struct stat old{};
  const int found = stat(path.c_str(), &old);
  if (errno != ENOENT) OrThrow(found);
  const std::optional<std::string> target = EndOfLinks(path);
  if (!target || (found == 0 && !S_ISREG(old.st_mode))) return WriteInto(path, pieces);
  if (found != 0) return WriteAndRename(*target, pieces, kUsualMode);
  OrThrow(access(target->c_str(), W_OK));  // A rename would pass over a file's write protection.
  WriteAndRename(*target, pieces, kOwnerMode, &old);
}

}  // namespace

void ReplaceFile(const std::string& path, const Pieces& pieces, Readers readers) {
  try {
    if (readers == Readers::kOwner) return WriteAndRename(path, pieces, kOwnerMode);
    WriteWhereUserPoints(path, pieces);
  } catch (const std::system_error& error) {
    Fail(GS_IO_ERROR, path, ": cannot write the file: ", error.code().message());
  }
}

}  // namespace gs
