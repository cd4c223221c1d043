// SQLite behind RAII. Values reach a query only as bound parameters, and errors name the file.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace gs::hotspot::sqlite {

// True if these are the first bytes of a database.
inline bool IsDatabase(std::string_view head) {
  using namespace std::string_view_literals;
  return head.starts_with("SQLite format 3\0"sv);
}

using Blob = std::span<const std::byte>;

class Database;

//   for (Statement rows = database.Query("SELECT a FROM t WHERE b = ?", b); rows.Next();) ...
class Statement {
 public:
  // Starts again with these parameters, which are copied.
  template <typename... Values>
  Statement& Bind(const Values&... values) {
    Reset();
    [[maybe_unused]] int index = 0;
    (BindOne(++index, values), ...);
    return *this;
  }

  // Runs up to the next row; false after the last.
  bool Next();

  // Columns count from 0. A value of another type is an error, never a silent 0. Text and bytes
  // are valid until the next row.
  bool IsNull(int column) const;
  int64_t Integer(int column) const;
  std::string_view Text(int column) const;
  Blob Bytes(int column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  Statement(const Database& database, const char* sql);
  void Reset();
  void RequireType(int column, int type, const char* wanted) const;

  void BindOne(int index, int64_t value);
  void BindOne(int index, std::string_view text);
  void BindOne(int index, Blob bytes);
  void BindOne(int index, std::nullopt_t);
  void BindOne(int index, std::unsigned_integral auto value) {
    BindOne(index, static_cast<int64_t>(value));
  }
  template <typename Value>
  void BindOne(int index, const std::optional<Value>& value) {
    value ? BindOne(index, *value) : BindOne(index, std::nullopt);
  }

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

enum class Access {
  kReadOnly,   // Fit for a stranger's file: its views and triggers never run.
  kReadWrite,  // The file must exist.
  kCreate,
  kTemporary,  // A private file that vanishes with the process. There is no path.
};

// For one thread at a time. It outlives its statements and transactions.
class Database {
 public:
  // Messages call the database by name, or else by its path.
  Database(const std::string& path, Access access, std::string name = "");
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const std::string& name() const { return name_; }

  // Another process's lock is waited for a few seconds. From here on it is waited for as long as
  // keep_waiting, which is given the seconds so far and must not throw, returns true.
  void WaitForLocks(std::function<bool(double)> keep_waiting);

  // The file's first 100 bytes, padded with zeros. It takes no lock and recovers no journal.
  std::string Header() const;

  template <typename... Values>
  Statement Query(const char* sql, const Values&... values) const {
    Statement statement(*this, sql);
    statement.Bind(values...);
    return statement;
  }

  template <typename... Values>
  void Execute(const char* sql, const Values&... values) {
    Query(sql, values...).Next();
  }

  // Several statements, without parameters.
  void ExecuteScript(const char* sql);

  bool HasTable(std::string_view table) const;

 private:
  friend class Statement;
  friend class Transaction;
  struct Close {
    void operator()(sqlite3* database) const;
  };

  void ThrowIfFailed(int result) const;

  std::string name_;
  std::function<bool(double)> keep_waiting_;
  std::unique_ptr<sqlite3, Close> handle_;
};

// Rolls back unless it was committed.
class Transaction {
 public:
  enum Kind { kRead, kWrite };

  Transaction(Database& database, Kind kind);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void Commit();

 private:
  Database& database_;
  bool committed_ = false;
};

}  // namespace gs::hotspot::sqlite
