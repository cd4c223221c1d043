// Stores as files.
#include "store/store_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

using sqlite::Access;
using sqlite::Database;
using sqlite::Transaction;

// Where a database's header has these big-endian fields.
constexpr size_t kUserVersionOffset = 60;
constexpr size_t kApplicationIdOffset = 68;

int32_t HeaderField(std::string_view header, size_t offset) {
  uint32_t value = 0;
  for (const char byte : header.substr(offset, 4)) value = value << 8 | static_cast<uint8_t>(byte);
  return static_cast<int32_t>(value);
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// The header decides, before SQLite can recover or checkpoint a database that is not ours.
std::unique_ptr<Database> OpenStoreFile(const std::string& path) {
  Require(IsFile(path), path, ": a store must be a file");
  // Even a reader needs the right to roll back what a killed import left half done.
  auto database = std::make_unique<Database>(path, Access::kReadWrite);
  const std::string header = database->Header();
  const bool is_blank = header.find_first_not_of('\0') == std::string::npos;
  if (!is_blank) {
    Require(sqlite::IsDatabase(header), path,
            ": this file is not a Gearshift store; choose another file");
    Store::CheckFormat(path, HeaderField(header, kApplicationIdOffset),
                       HeaderField(header, kUserVersionOffset));
  }
  return database;
}

std::unique_ptr<Store> BeginOnStoreFile(Host host, const std::string& path,
                                        Transaction::Kind kind) {
  std::unique_ptr<Database> database = OpenStoreFile(path);
  database->WaitForLocks([host,
                          notice = StrCat("waiting for another process to finish with ", path),
                          has_told = false](double seconds) mutable {
    if (seconds >= 2 && !std::exchange(has_told, true)) {
      host.table()->log(host.table(), GS_LOG_INFO, notice.c_str());
    }
    return host.table()->is_cancelled(host.table()) == 0;
  });
  try {
    // Where SQLite wipes deleted rows, removing a label would need as much room as it frees.
    database->ExecuteScript(kind == Transaction::kRead ? "PRAGMA query_only = ON"
                                                       : "PRAGMA secure_delete = OFF");
    return std::make_unique<Store>(std::move(database), kind);
  } catch (const Error&) {
    host.ThrowIfCancelled();
    throw;
  }
}

// A new store, under a temporary name beside the one that it is to get.
class DraftStore {
 public:
  explicit DraftStore(std::string path)
      : path_(std::move(path)),
        folder_(std::filesystem::absolute(path_).parent_path()),
        draft_(StrCat(path_, ".", std::random_device()(), ".tmp")) {
    MakeFolder(folder_);
  }
  DraftStore(const DraftStore&) = delete;
  DraftStore& operator=(const DraftStore&) = delete;
  ~DraftStore() { unlink(draft_.c_str()); }

  void Write(const std::function<void(Store&)>& change) const {
    auto database = std::make_unique<Database>(draft_, Access::kCreate, path_);
    // A draft that fails is deleted, so it needs no journal. Removing a label shrinks the file.
    database->ExecuteScript("PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = FULL");
    Store store(std::move(database), Transaction::kWrite);
    change(store);
    store.Commit();
  }

  // False if the name has been taken meanwhile.
  bool Publish() const {
    // SQLite would play the journal of a store that was deleted back into this one.
    const std::string journal = path_ + "-journal";
    if (PathExists(journal) && !PathExists(path_)) unlink(journal.c_str());

    int result = renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE);
    // NFS has only the older way.
    if (result != 0 && errno != EEXIST) result = link(draft_.c_str(), path_.c_str());
    if (result != 0 && errno == EEXIST) return false;
    if (result != 0) {
      Fail(GS_IO_ERROR, path_,
           ": cannot create the store: ", std::generic_category().message(errno));
    }
    if (const int folder = open(folder_.c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      fsync(folder);
      close(folder);
    }
    return true;
  }

 private:
  std::string path_;
  std::string folder_;
  std::string draft_;
};

}  // namespace

bool IsStore(const std::string& path) {
  if (!IsFile(path) || access(path.c_str(), R_OK) != 0) return false;
  const std::string header = Database(path, Access::kReadOnly).Header();
  return sqlite::IsDatabase(header) &&
         HeaderField(header, kApplicationIdOffset) == Store::kApplicationId;
}

void CheckStorePath(const std::string& path) {
  if (PathExists(path)) OpenStoreFile(path);
}

std::unique_ptr<Store> OpenStoreToRead(Host host, const std::string& path) {
  return BeginOnStoreFile(host, path, Transaction::kRead);
}

std::unique_ptr<Store> MakeTemporaryStore() {
  return std::make_unique<Store>(
      std::make_unique<Database>("", Access::kTemporary,
                                 "the temporary file in TMPDIR or /var/tmp"),
      Transaction::kWrite);
}

void ChangeStore(Host host, const std::string& path, const std::function<void(Store&)>& change) {
  if (!PathExists(path)) {
    const DraftStore draft(path);
    draft.Write(change);
    if (draft.Publish()) return;
  }
  const std::unique_ptr<Store> store = BeginOnStoreFile(host, path, Transaction::kWrite);
  change(*store);
  store->Commit();
}

}  // namespace gs::hotspot
