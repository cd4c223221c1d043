// SQLite behind RAII.
#include "store/sqlite.hpp"

#include <sqlite3.h>

#include <system_error>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot::sqlite {
namespace {

constexpr int kLockPatienceMs = 5000;
constexpr int kLockPollMs = 10;
constexpr int kHeaderBytes = 100;

int OpenFlags(Access access) {
  if (access == Access::kReadOnly) return SQLITE_OPEN_READONLY;
  return SQLITE_OPEN_READWRITE | (access == Access::kReadWrite ? 0 : SQLITE_OPEN_CREATE);
}

gs_code CodeOfResult(int result) {
  switch (result) {
    case SQLITE_NOMEM: return GS_OUT_OF_MEMORY;
    case SQLITE_ERROR:  // Such as a table that the file lacks.
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_TOOBIG: return GS_INVALID_ARGUMENT;
    default: return GS_IO_ERROR;
  }
}

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Statement(const Database& database, const char* sql) : database_(&database) {
  sqlite3_stmt* handle = nullptr;
  database.ThrowIfFailed(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

void Statement::Reset() { sqlite3_reset(handle_.get()); }

bool Statement::Next() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_->ThrowIfFailed(result);
  return result == SQLITE_ROW;
}

void Statement::RequireType(int column, int type, const char* wanted) const {
  if (sqlite3_column_type(handle_.get(), column) == type) return;
  Fail(GS_INVALID_ARGUMENT, database_->name(), ": the column ",
       sqlite3_column_name(handle_.get(), column), " holds a value that is not ", wanted);
}

bool Statement::IsNull(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

int64_t Statement::Integer(int column) const {
  RequireType(column, SQLITE_INTEGER, "an integer");
  return sqlite3_column_int64(handle_.get(), column);
}

std::string_view Statement::Text(int column) const {
  RequireType(column, SQLITE_TEXT, "text");
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  return {text, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

Blob Statement::Bytes(int column) const {
  RequireType(column, SQLITE_BLOB, "a blob");
  const auto* bytes = static_cast<const std::byte*>(sqlite3_column_blob(handle_.get(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::BindOne(int index, int64_t value) {
  database_->ThrowIfFailed(sqlite3_bind_int64(handle_.get(), index, value));
}

// SQLite takes a null pointer for NULL, so an empty value needs another.
void Statement::BindOne(int index, std::string_view text) {
  database_->ThrowIfFailed(sqlite3_bind_text64(handle_.get(), index,
                                               text.empty() ? "" : text.data(), text.size(),
                                               SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::BindOne(int index, Blob bytes) {
  const void* data = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  database_->ThrowIfFailed(
      sqlite3_bind_blob64(handle_.get(), index, data, bytes.size(), SQLITE_TRANSIENT));
}

void Statement::BindOne(int index, std::nullopt_t) {
  database_->ThrowIfFailed(sqlite3_bind_null(handle_.get(), index));
}

void Database::Close::operator()(sqlite3* database) const { sqlite3_close(database); }

Database::Database(const std::string& path, Access access, std::string name)
    : name_(std::move(name)) {
  if (name_.empty()) name_ = path;
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(access == Access::kTemporary ? "" : path.c_str(), &handle,
                                     OpenFlags(access) | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  ThrowIfFailed(result);
  sqlite3_busy_timeout(handle, kLockPatienceMs);
  // A view can be a query without end, and a quoted name that is missing would read as text.
  for (const int risk : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                         SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_DQS_DML}) {
    sqlite3_db_config(handle, risk, 0, nullptr);
  }
}

void Database::WaitForLocks(std::function<bool(double)> keep_waiting) {
  keep_waiting_ = std::move(keep_waiting);
  const auto on_busy = [](void* self, int attempts) noexcept {
    sqlite3_sleep(kLockPollMs);
    return static_cast<Database*>(self)->keep_waiting_(attempts * (kLockPollMs / 1000.0)) ? 1 : 0;
  };
  sqlite3_busy_handler(handle_.get(), on_busy, this);
}

// Through SQLite's own descriptor: closing a second one would drop the process's locks on the file.
std::string Database::Header() const {
  sqlite3_file* file = nullptr;
  ThrowIfFailed(sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER, &file));
  std::string header(kHeaderBytes, '\0');
  if (file->pMethods == nullptr) return header;
  const int result = file->pMethods->xRead(file, header.data(), kHeaderBytes, 0);
  if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ) {
    Fail(GS_IO_ERROR, name_, ": cannot read the file");
  }
  return header;
}

void Database::ExecuteScript(const char* sql) {
  ThrowIfFailed(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

bool Database::HasTable(std::string_view table) const {
  return Query("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE",
               table)
      .Next();
}

void Database::ThrowIfFailed(int result) const {
  if (result == SQLITE_OK) return;
  std::string message = sqlite3_errmsg(handle_.get());
  const int cause = sqlite3_system_errno(handle_.get());
  if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && cause != 0) {
    message += StrCat(" (", std::generic_category().message(cause), ")");
  }
  Fail(CodeOfResult(result), name_, ": ", message);
}

// A writer takes its lock at once: SQLite cannot wait for one that it needs halfway through.
Transaction::Transaction(Database& database, Kind kind) : database_(database) {
  database.ExecuteScript(kind == kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (committed_) return;
  sqlite3* handle = database_.handle_.get();
  // After a failed write SQLite ends the transaction, but only the next read undoes it on disk.
  const bool has_ended = sqlite3_get_autocommit(handle) != 0;
  sqlite3_exec(handle, has_ended ? "PRAGMA schema_version" : "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::Commit() {
  database_.ExecuteScript("COMMIT");
  committed_ = true;
}

}  // namespace gs::hotspot::sqlite
