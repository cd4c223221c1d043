// Reads the profiler's database in one scan of each table. The tables are joined here and not in
// SQL, so the time is linear whichever indexes and repeated keys a file has.
#include "traces/profiler_database.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "gearshift/cpp/error.hpp"
#include "store/sqlite.hpp"

namespace gs::hotspot {
namespace {

class ProfilerTables {
 public:
  ProfilerTables(const std::string& path, const TraceProgress& progress)
      : database_(path, sqlite::Access::kReadOnly, "the database"), progress_(progress) {}

  Timeline Read() && {
    ReadNames();
    ReadKernels(KernelTasks());
    ReadHostEvents();
    return std::move(timeline_);
  }

 private:
  using Row = sqlite::Statement;
  static constexpr size_t kRowsPerProgressReport = 65536;
  static constexpr double kTableCount = 4;

  template <typename Visit>
  void Scan(const char* table, const std::string& columns, const Visit& visit) {
    Row row = database_.Query(StrCat("SELECT ", columns, " FROM ", table).c_str());
    for (size_t number = 1; row.Next(); ++number) {
      WithContext([&] { visit(row); }, table, ", row ", number);
      if (number % kRowsPerProgressReport == 0) progress_(tables_read_ / kTableCount);
    }
    ++tables_read_;
  }

  std::string ConnectionColumn(std::string_view table) const {
    const bool present =
        database_.Query("SELECT 1 FROM pragma_table_info(?) WHERE name = 'connectionId'", table)
            .Next();
    return present ? StrCat("coalesce(connectionId, ", kNoConnection, ")") : StrCat(kNoConnection);
  }

  static int64_t Time(const Row& row, int column) {
    const int64_t ns = row.Integer(column);
    Require(ns >= 0 && ns <= kMaxTraceNs, ns, " ns is not a time");
    return ns;
  }

  // Of the name in the first column.
  Role RoleIn(const Row& row) const {
    const auto known = row.IsNull(0) ? roles_.end() : roles_.find(row.Integer(0));
    return known != roles_.end() ? known->second : Role::kNone;
  }

  void ReadNames() {
    Scan("STRING_IDS", "id, coalesce(CAST(value AS TEXT), '')", [this](const Row& row) {
      const std::string_view name = row.Text(1);
      if (const Role role = RoleOf(name); role != Role::kNone) roles_[row.Integer(0)] = role;
      if (name == "launch" || name == "Node@launch") call_names_.insert(row.Integer(0));
    });
  }

  // Sorted.
  std::deque<int64_t> KernelTasks() {
    std::deque<int64_t> tasks;
    Scan("COMPUTE_TASK_INFO", "name, globalTaskId", [&](const Row& row) {
      if (RoleIn(row) != Role::kKernel) return;
      RequireTimelineRoom(tasks.size());
      tasks.push_back(row.Integer(1));
    });
    std::ranges::sort(tasks);
    return tasks;
  }

  void ReadKernels(const std::deque<int64_t>& tasks) {
    Scan("TASK", "globalTaskId, startNs, endNs, " + ConnectionColumn("TASK"), [&](const Row& row) {
      if (row.IsNull(0) || !std::ranges::binary_search(tasks, row.Integer(0))) return;
      RequireTimelineRoom(timeline_.size());
      const int64_t start = Time(row, 1);
      const int64_t end = Time(row, 2);
      Require(start <= end, "a kernel ends at ", end, " ns, before its start at ", start);
      timeline_.kernels.push_back({start, end - start, row.Integer(3)});
    });
  }

  void ReadHostEvents() {
    constexpr auto kConnection = &Timeline::Kernel::connection;
    std::ranges::sort(timeline_.kernels, {}, kConnection);
    Scan("CANN_API", "name, startNs, " + ConnectionColumn("CANN_API"), [&](const Row& row) {
      const Role role = RoleIn(row);
      RequireTimelineRoom(timeline_.size());
      if (role != Role::kNone && role != Role::kKernel) timeline_.AddHostEvent(role, Time(row, 1));
      const bool calls =
          role == Role::kLaunch || (!row.IsNull(0) && call_names_.contains(row.Integer(0)));
      if (calls && row.Integer(2) != kNoConnection &&
          std::ranges::binary_search(timeline_.kernels, row.Integer(2), {}, kConnection)) {
        timeline_.calls.push_back({row.Integer(2), Time(row, 1)});
      }
    });
  }

  sqlite::Database database_;
  const TraceProgress& progress_;
  int tables_read_ = 0;
  std::map<int64_t, Role> roles_;
  std::set<int64_t> call_names_;
  Timeline timeline_;
};

}  // namespace

bool IsProfilerDatabase(const std::string& path, std::string_view head) {
  if (!sqlite::IsDatabase(head)) return false;
  try {
    return sqlite::Database(path, sqlite::Access::kReadOnly).HasTable("CANN_API");
  } catch (const Error&) {
    // Damaged. If it seems to be the profiler's, reading it will name the cause.
    return head.find("CANN_API") != std::string_view::npos;
  }
}

Timeline ReadProfilerDatabase(const std::string& path, const TraceProgress& progress) {
  return ProfilerTables(path, progress).Read();
}

}  // namespace gs::hotspot
