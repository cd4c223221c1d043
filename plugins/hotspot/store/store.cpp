// The tables of a load store.
#include "store/store.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <map>
#include <utility>

#include "store/checks.hpp"

namespace gs::hotspot {
namespace {

static_assert(std::endian::native == std::endian::little, "blobs are stored as they lie in memory");

// Any change here needs a new kFormatVersion, and a way to read the older ones.
constexpr const char* kStoreSchema = R"(
CREATE TABLE loads(
  id INTEGER PRIMARY KEY,
  label TEXT NOT NULL,
  stage TEXT NOT NULL,
  source TEXT NOT NULL,
  kind INTEGER NOT NULL,
  flags INTEGER NOT NULL,
  layers INTEGER NOT NULL,
  columns INTEGER NOT NULL,
  experts INTEGER NOT NULL,
  ranks INTEGER NOT NULL,
  shared_ranks INTEGER NOT NULL,
  layer_numbers BLOB NOT NULL,
  total_layers INTEGER NOT NULL,
  UNIQUE(label, stage));
CREATE TABLE windows(
  load_id INTEGER NOT NULL REFERENCES loads,
  position INTEGER NOT NULL,
  load BLOB NOT NULL,
  UNIQUE(load_id, position));
CREATE TABLE placements(
  label TEXT NOT NULL,
  stage TEXT NOT NULL,
  source TEXT NOT NULL,
  layers INTEGER NOT NULL,
  ranks INTEGER NOT NULL,
  slots INTEGER NOT NULL,
  shared_ranks INTEGER NOT NULL,
  layer_numbers BLOB NOT NULL,
  total_layers INTEGER NOT NULL,
  experts BLOB NOT NULL,
  UNIQUE(label, stage));
CREATE TABLE settings(
  label TEXT NOT NULL UNIQUE,
  dense_layers BLOB,
  total_layers INTEGER NOT NULL,
  experts INTEGER NOT NULL);
)";

template <typename T>
sqlite::Blob AsBlob(const std::vector<T>& values) {
  return std::as_bytes(std::span(values));
}

template <typename T>
std::vector<T> FromBlob(sqlite::Blob blob) {
  Require(blob.size() % sizeof(T) == 0, "a list of numbers is cut short");
  std::vector<T> values(blob.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), blob.data(), blob.size());
  return values;
}

// A negative count becomes a huge one, which the checks refuse.
size_t CountAt(const sqlite::Statement& row, int column) {
  return static_cast<size_t>(row.Integer(column));
}

int64_t OnlyInteger(const sqlite::Database& database, const char* sql) {
  sqlite::Statement row = database.Query(sql);
  row.Next();
  return row.Integer(0);
}

// A window's size tells whether it holds 32-bit counts or doubles.
std::vector<double> DecodeWindow(sqlite::Blob blob, size_t cells) {
  if (blob.size() == cells * sizeof(double)) return FromBlob<double>(blob);
  Require(blob.size() == cells * sizeof(uint32_t), "a window has ", blob.size(), " bytes for ",
          cells, " cells");
  const std::vector<uint32_t> counts = FromBlob<uint32_t>(blob);
  return {counts.begin(), counts.end()};
}

// Whatever the checks refuse in a store was not written by an import.
template <std::invocable Body>
auto BlamingDamage(const sqlite::Database& database, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(database.name())) throw;
    Fail(error.code(), database.name(), ": the store is damaged: ", error.what());
  }
}

using DatasetsByName = std::map<std::pair<std::string, std::string>, Dataset>;

// The row opens with a label and a stage.
Dataset& DatasetOfRow(DatasetsByName& datasets, const sqlite::Statement& row) {
  const std::string label(row.Text(0));
  const std::string stage(row.Text(1));
  CheckStage(stage);
  return datasets.try_emplace({label, stage}, Dataset{label, stage}).first->second;
}

void ReadLoadRows(const sqlite::Database& database, DatasetsByName& datasets) {
  sqlite::Statement row = database.Query(
      "SELECT label, stage, source, kind, flags, layers, columns, experts, ranks, shared_ranks,"
      " layer_numbers, total_layers, (SELECT count(*) FROM windows WHERE load_id = id) FROM loads");
  while (row.Next()) {
    Dataset& dataset = DatasetOfRow(datasets, row);
    dataset.load_source = row.Text(2);
    dataset.windows = CountAt(row, 12);
    CheckShape(dataset.load.emplace(
        LoadShape{.stage = dataset.stage,
                  .kind = static_cast<gs_load_columns>(row.Integer(3)),
                  .flags = static_cast<uint32_t>(row.Integer(4)),
                  .layers = CountAt(row, 5),
                  .columns = CountAt(row, 6),
                  .experts = CountAt(row, 7),
                  .ranks = CountAt(row, 8),
                  .shared_ranks = CountAt(row, 9),
                  .numbering = {FromBlob<uint32_t>(row.Bytes(10)), CountAt(row, 11)}}));
    Require(dataset.windows > 0, dataset.Name(), " has no windows");
  }
}

void ReadPlacementRows(const sqlite::Database& database, DatasetsByName& datasets) {
  sqlite::Statement row = database.Query(
      "SELECT label, stage, source, layers, ranks, slots, experts, shared_ranks, layer_numbers,"
      " total_layers FROM placements");
  while (row.Next()) {
    Dataset& dataset = DatasetOfRow(datasets, row);
    dataset.placement_source = row.Text(2);
    const Placement& placement = dataset.placement.emplace(
        Placement{.layers = CountAt(row, 3),
                  .ranks = CountAt(row, 4),
                  .slots = CountAt(row, 5),
                  .experts = FromBlob<int32_t>(row.Bytes(6)),
                  .shared_ranks = CountAt(row, 7),
                  .numbering = {FromBlob<uint32_t>(row.Bytes(8)), CountAt(row, 9)}});
    CheckPlacement(placement);
    if (dataset.load) CheckAgreement(*dataset.load, placement);
  }
}

ModelSettings SettingsOfRow(const sqlite::Statement& row) {
  ModelSettings settings{.total_layers = CountAt(row, 2), .experts = CountAt(row, 3)};
  Require(settings.total_layers <= kMaxLayers && settings.experts <= kMaxExperts,
          "the model's size is out of range");
  if (row.IsNull(1)) return settings;
  const auto& dense = settings.dense_layers.emplace(FromBlob<uint32_t>(row.Bytes(1)));
  Require(std::ranges::adjacent_find(dense, std::greater_equal()) == dense.end() &&
              (dense.empty() || dense.back() < kMaxLayers),
          "the dense layers are out of order or out of range");
  return settings;
}

}  // namespace

void Store::CheckFormat(const std::string& name, int64_t application_id, int64_t version) {
  Require(application_id == kApplicationId, name,
          ": this SQLite database is not a Gearshift store; choose another file");
  RequireSupport(version == kFormatVersion, name, ": the store has format version ", version,
                 ", and this Gearshift knows version ", kFormatVersion,
                 version > kFormatVersion ? "; a newer Gearshift wrote it" : "");
}

Store::Store(std::unique_ptr<sqlite::Database> database, sqlite::Transaction::Kind kind)
    : database_(std::move(database)), transaction_(*database_, kind) {
  if (kind == sqlite::Transaction::kWrite &&
      OnlyInteger(*database_, "SELECT count(*) FROM sqlite_master") == 0) {
    // Pragmas take no parameters.
    database_->ExecuteScript(StrCat("PRAGMA application_id = ", kApplicationId,
                                    "; PRAGMA user_version = ", kFormatVersion, ";", kStoreSchema)
                                 .c_str());
  }
  CheckFormat(database_->name(), OnlyInteger(*database_, "PRAGMA application_id"),
              OnlyInteger(*database_, "PRAGMA user_version"));
}

std::vector<Dataset> Store::Datasets() const {
  DatasetsByName by_name;
  BlamingDamage(*database_, [&] {
    ReadLoadRows(*database_, by_name);
    ReadPlacementRows(*database_, by_name);
  });
  const SettingsByLabel settings = Settings();
  std::vector<Dataset> datasets;
  for (auto& [name, dataset] : by_name) {
    dataset.info = ResolveModelInfo(dataset, SettingsFor(settings, dataset.label));
    datasets.push_back(std::move(dataset));
  }
  return datasets;
}

SettingsByLabel Store::Settings() const {
  return BlamingDamage(*database_, [&] {
    SettingsByLabel settings;
    sqlite::Statement row =
        database_->Query("SELECT label, dense_layers, total_layers, experts FROM settings");
    while (row.Next()) settings.emplace(row.Text(0), SettingsOfRow(row));
    return settings;
  });
}

sqlite::Statement Store::WindowsOf(const Dataset& dataset, WindowRange range) const {
  return database_->Query(
      "SELECT load FROM windows WHERE position >= ? AND position < ?"
      " AND load_id = (SELECT id FROM loads WHERE label = ? AND stage = ?) ORDER BY position",
      range.begin, range.end, dataset.label, dataset.stage);
}

LoadMatrix Store::SumWindows(const Dataset& dataset, WindowRange range) const {
  if (!dataset.load) return {};
  const LoadShape& shape = *dataset.load;
  LoadMatrix sums{shape.layers, shape.columns, std::vector<double>(shape.cells())};
  BlamingDamage(*database_, [&] {
    size_t found = 0;
    for (sqlite::Statement window = WindowsOf(dataset, range); window.Next(); ++found) {
      AddCheckedWindow(DecodeWindow(window.Bytes(0), shape.cells()), sums);
    }
    Require(found == range.end - range.begin, dataset.Name(), " has lost windows");
  });
  return sums;
}

bool Store::HasSameWindows(const Store& other, const Dataset& dataset) const {
  sqlite::Statement ours = WindowsOf(dataset, {0, dataset.windows});
  sqlite::Statement theirs = other.WindowsOf(dataset, {0, dataset.windows});
  while (ours.Next()) {
    if (!theirs.Next() || !std::ranges::equal(ours.Bytes(0), theirs.Bytes(0))) return false;
  }
  return true;
}

int64_t Store::BeginLoad(const std::string& label, const LoadShape& shape,
                         const std::string& source) {
  RemoveLoad(label, shape.stage);
  database_->Execute(
      "INSERT INTO loads(label, stage, source, kind, flags, layers, columns, experts, ranks,"
      " shared_ranks, layer_numbers, total_layers) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      label, shape.stage, source, shape.kind, shape.flags, shape.layers, shape.columns,
      shape.experts, shape.ranks, shape.shared_ranks, AsBlob(shape.numbering.numbers),
      shape.numbering.total);
  return OnlyInteger(*database_, "SELECT last_insert_rowid()");
}

void Store::InsertWindow(int64_t load_id, size_t position, sqlite::Blob load) {
  database_->Execute("INSERT INTO windows(load_id, position, load) VALUES(?, ?, ?)", load_id,
                     position, load);
}

void Store::AddWindow(int64_t load_id, size_t position, std::span<const double> load) {
  const auto fits_32_bits = [](double value) {
    return value <= UINT32_MAX && value == static_cast<uint32_t>(value);
  };
  if (std::ranges::all_of(load, fits_32_bits)) {
    InsertWindow(load_id, position, AsBlob(std::vector<uint32_t>(load.begin(), load.end())));
  } else {
    InsertWindow(load_id, position, std::as_bytes(load));
  }
}

void Store::SetPlacement(const std::string& label, const std::string& stage,
                         const Placement& placement, const std::string& source) {
  database_->Execute(
      "INSERT OR REPLACE INTO placements(label, stage, source, layers, ranks, slots, shared_ranks,"
      " layer_numbers, total_layers, experts) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      label, stage, source, placement.layers, placement.ranks, placement.slots,
      placement.shared_ranks, AsBlob(placement.numbering.numbers), placement.numbering.total,
      AsBlob(placement.experts));
}

void Store::CopyFrom(const Store& other, const Dataset& dataset, ProgressLog& progress) {
  if (dataset.placement) {
    SetPlacement(dataset.label, dataset.stage, *dataset.placement, dataset.placement_source);
  }
  if (!dataset.load) return;
  const int64_t load_id = BeginLoad(dataset.label, *dataset.load, dataset.load_source);
  sqlite::Statement window = other.WindowsOf(dataset, {0, dataset.windows});
  for (size_t position = 0; window.Next(); ++position) {
    progress.Report(static_cast<double>(position) / static_cast<double>(dataset.windows));
    InsertWindow(load_id, position, window.Bytes(0));
  }
}

void Store::ChangeSettings(const std::string& label, const ModelSettings& change) {
  SettingsByLabel settings = Settings();
  settings.try_emplace(label);
  for (const auto& [owner, old] : settings) {
    if (label != kAllLabels && owner != label) continue;
    const ModelSettings changed = old.With(change);
    database_->Execute(
        "INSERT OR REPLACE INTO settings(label, dense_layers, total_layers, experts)"
        " VALUES(?, ?, ?, ?)",
        owner, changed.dense_layers ? std::optional(AsBlob(*changed.dense_layers)) : std::nullopt,
        changed.total_layers, changed.experts);
  }
  if (change.dense_layers) {
    database_->Execute("UPDATE loads SET layer_numbers = x'' WHERE ? IN ('', label)", label);
    database_->Execute("UPDATE placements SET layer_numbers = x'' WHERE ? IN ('', label)", label);
  }
  if (change.total_layers != 0) {
    database_->Execute("UPDATE loads SET total_layers = 0 WHERE ? IN ('', label)", label);
    database_->Execute("UPDATE placements SET total_layers = 0 WHERE ? IN ('', label)", label);
  }
}

void Store::RemoveLoad(const std::string& label, const std::string& stage) {
  database_->Execute(
      "DELETE FROM windows WHERE load_id = (SELECT id FROM loads WHERE label = ? AND stage = ?)",
      label, stage);
  database_->Execute("DELETE FROM loads WHERE label = ? AND stage = ?", label, stage);
}

void Store::RemovePlacement(const std::string& label, const std::string& stage) {
  database_->Execute("DELETE FROM placements WHERE label = ? AND stage = ?", label, stage);
}

void Store::RemoveSettings(const std::string& label) {
  database_->Execute("DELETE FROM settings WHERE label = ?", label);
}

}  // namespace gs::hotspot
