// The tables of a load store. store_file.hpp opens one, and decides when a change is kept.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "store/dataset.hpp"
#include "store/model_info.hpp"
#include "store/progress.hpp"
#include "store/sqlite.hpp"

namespace gs::hotspot {

// One transaction on a store: it sees one state, and changes nothing unless it is committed.
class Store {
 public:
  static constexpr int64_t kApplicationId = 0x47534853;  // "GSHS"
  static constexpr int64_t kFormatVersion = 1;

  // Refuses a file with another id or version.
  static void CheckFormat(const std::string& name, int64_t application_id, int64_t version);

  // A writer makes the tables in a database that has none.
  Store(std::unique_ptr<sqlite::Database> database, sqlite::Transaction::Kind kind);

  void Commit() { transaction_.Commit(); }

  // By label, then by stage. What is read is checked as if a reader had given it.
  std::vector<Dataset> Datasets() const;
  SettingsByLabel Settings() const;

  // The range lies within the dataset's windows.
  LoadMatrix SumWindows(const Dataset& dataset, WindowRange range) const;

  // Whether both stores have the same values in the dataset's windows, of which they have as many.
  bool HasSameWindows(const Store& other, const Dataset& dataset) const;

  // Replaces the load of the label and the shape's stage. Returns the id that its windows take.
  int64_t BeginLoad(const std::string& label, const LoadShape& shape, const std::string& source);
  void AddWindow(int64_t load_id, size_t position, std::span<const double> load);
  void SetPlacement(const std::string& label, const std::string& stage, const Placement& placement,
                    const std::string& source);

  // Replaces those parts of a dataset that it has in the other store.
  void CopyFrom(const Store& other, const Dataset& dataset, ProgressLog& progress);

  // What the change sets takes the place of older settings, and of what sources have told.
  void ChangeSettings(const std::string& label, const ModelSettings& change);

  void RemoveLoad(const std::string& label, const std::string& stage);
  void RemovePlacement(const std::string& label, const std::string& stage);
  void RemoveSettings(const std::string& label);

 private:
  sqlite::Statement WindowsOf(const Dataset& dataset, WindowRange range) const;
  void InsertWindow(int64_t load_id, size_t position, sqlite::Blob load);

  std::unique_ptr<sqlite::Database> database_;
  sqlite::Transaction transaction_;
};

}  // namespace gs::hotspot
