// Finds the counts in a table: below its title and header, and beside its index columns.
#include "dumps/table_layout.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <map>
#include <set>

#include "dumps/column_names.hpp"
#include "dumps/csv_number.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

using CsvRows = std::span<const CsvRow>;

// So many counts are never consecutive by chance.
constexpr size_t kConvincingRun = 8;
constexpr size_t kHighestFirstLayer = 16;

bool IsRuleLine(std::string_view cell) {
  return cell.size() >= 3 && cell.find_first_not_of("-=:+_* ") == std::string_view::npos;
}

bool IsNameCell(std::string_view cell) {
  if (cell.empty() || IsOneOf(cell, {"nan", "inf", "null", "none", "n/a", "na", "true", "false"})) {
    return false;
  }
  const size_t start = std::min(cell.find_first_not_of("_([<*'\""), cell.size() - 1);
  return IsLetter(cell[start]) || IsRuleLine(cell);
}

bool IsIndexName(std::string_view cell) {
  const std::string name = Lowercase(cell);
  return name.find("layer") != std::string::npos || name.starts_with("unnamed") ||
         name.starts_with("level_") || IsOneOf(name, {"", "index", "idx", "id", "row", "层"});
}

size_t CountNumbers(const CsvRow& row) {
  return static_cast<size_t>(std::ranges::count_if(row.cells, IsNumber));
}

size_t CountFilled(const CsvRow& row) {
  return row.cells.size() - static_cast<size_t>(std::ranges::count(row.cells, ""));
}

// Where the cells count up in ones, the first of them.
std::optional<size_t> StartOfRun(const std::vector<std::string_view>& cells) {
  std::optional<size_t> start;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::optional<size_t> number =
        IsNumber(cells[i]) ? NumberInLabel(cells[i]) : std::nullopt;
    if (i == 0) start = number;
    if (!start || number != *start + i) return std::nullopt;
  }
  return start;
}

// 0 or 1, if the row's numbers count up from there.
std::optional<size_t> StartOfNumbering(const CsvRow& row) {
  std::vector<std::string_view> numbers;
  std::ranges::copy_if(row.cells, std::back_inserter(numbers), IsNumber);
  const std::optional<size_t> start = StartOfRun(numbers);
  return numbers.size() >= 2 && start <= 1 ? start : std::nullopt;
}

double SumOfNumbers(const CsvRow& row, size_t first_column = 0) {
  double sum = 0;
  for (const std::string& cell : std::span(row.cells).subspan(first_column)) {
    double value = 0;
    std::from_chars(cell.data(), cell.data() + cell.size(), value);
    sum += value;
  }
  return sum;
}

class LayoutFinder {
 public:
  LayoutFinder(CsvRows sample, NumberedHeader numbered_header, CsvReader& reader)
      : rows_(sample),
        is_cautious_(numbered_header == NumberedHeader::kUnlikely),
        reader_(reader) {}

  TableLayout Find() {
    FindWidth();
    SkipProse();
    if (header_ == nullptr && rows_.size() > 1 && TakeNumberedHeader()) SkipProse();
    layout_.first_line = rows_.front().line;
    RefuseOtherTables();
    while (layout_.index_columns + 1 < layout_.width && IsIndex(layout_.index_columns)) {
      ++layout_.index_columns;
    }
    FindCountColumns();
    if (header_ != nullptr) {
      FindLayerColumn();
    } else {
      CountEmptyColumns();
    }
    return layout_;
  }

 private:
  template <typename... Parts>
  void Warn(const CsvRow& row, const Parts&... parts) {
    reader_.warnings().push_back(StrCat(reader_.Place(row.line), ": ", parts...));
  }

  // The commonest, so that the odd row is the one named even if it comes first.
  void FindWidth() {
    Require(!rows_.empty(), reader_.lines().path(), ": the file holds no rows");
    layout_.width = rows_.back().cells.size();
    layout_.model_line = rows_.back().line;
    std::map<size_t, size_t> votes;
    std::map<size_t, size_t> first_line;
    size_t most = 0;
    for (const CsvRow& row : rows_) {
      if (!IsNumericRow(row)) continue;
      first_line.emplace(row.cells.size(), row.line);
      // A row that could be a header or a title gives way to one that could not.
      const size_t weight = IsNumber(row.cells[0]) && StartOfNumbering(row) != 0 ? 3 : 2;
      votes[row.cells.size()] += weight;
      if (votes[row.cells.size()] <= most) continue;
      most = votes[row.cells.size()];
      layout_.width = row.cells.size();
      layout_.model_line = first_line[layout_.width];
    }
  }

  void SkipProse() {
    for (; rows_.size() > 1 && IsProse(rows_.front(), layout_.width); rows_ = rows_.subspan(1)) {
      const CsvRow& row = rows_.front();
      if (IsRuleLine(row.cells.back())) continue;
      const bool lacks_corner = row.cells.size() + 1 == layout_.width && row.cells.size() > 1 &&
                                LooksLikeIndex(0, rows_.subspan(1));
      if (CountNumbers(row) == 0 && (row.cells.size() == layout_.width || lacks_corner)) {
        if (header_ != nullptr) Warn(row, "reading this line as a second header");
        header_ = &row;
      } else {
        RefuseHeaderOfOtherWidth(row);
        Warn(row, "skipping this line as a title: ", Excerpt(row.cells.front()));
      }
    }
  }

  // A column without values must not cost the model an expert.
  void RefuseHeaderOfOtherWidth(const CsvRow& row) const {
    if (row.cells.size() < 2) return;
    const std::optional<size_t> before = NumberInLabel(row.cells[row.cells.size() - 2]);
    const bool numbers_experts = before && NumberInLabel(row.cells.back()) == *before + 1;
    const bool names_empty_cells =
        row.cells.size() > layout_.width && row.cells.size() <= layout_.width + EmptyCellsAtEnd();
    Require(!(numbers_experts || names_empty_cells) || CountNumbers(row) > 0,
            reader_.Place(row.line), ": the header has ", row.cells.size(), " columns, but line ",
            layout_.model_line, " has ", layout_.width);
  }

  // Those that every row of counts has.
  size_t EmptyCellsAtEnd() const {
    std::optional<size_t> fewest;
    for (const CsvRow& row : rows_) {
      if (row.cells.size() != layout_.width || !IsNumericRow(row)) continue;
      fewest = std::min(fewest.value_or(row.dropped_cells), row.dropped_cells);
    }
    return fewest.value_or(0);
  }

  void CountEmptyColumns() {
    const std::vector<std::string_view> first = Column(0, rows_);
    const bool lacks_first = std::ranges::count(first, "") == std::ssize(first);
    layout_.unnamed_empty_columns = EmptyCellsAtEnd() + (lacks_first ? 1 : 0);
  }

  // Whether there are several rows, and from this column on they all do.
  bool AddUpAlike(CsvRows rows, size_t first_column) const {
    std::vector<double> sums;
    for (const CsvRow& row : rows) {
      if (row.cells.size() == layout_.width) sums.push_back(SumOfNumbers(row, first_column));
    }
    std::erase(sums, 0);
    return sums.size() >= 2 && std::ranges::count(sums, sums[0]) == std::ssize(sums);
  }

  // pandas names columns 0,1,2,... The corner above an index is empty, named or absent.
  bool TakeNumberedHeader() {
    const CsvRow& row = rows_.front();
    const std::optional<size_t> start = StartOfNumbering(row);
    if (!start) return false;
    const std::string& corner = row.cells.front();
    const CsvRows below = rows_.subspan(1);
    bool is_header = false;
    if (row.cells.size() != layout_.width) {
      is_header = row.cells.size() + 1 == layout_.width && LooksLikeIndex(0, below);
    } else if (IsNumber(corner)) {
      is_header = CountNumbers(row) == row.cells.size()
                      ? IsBareHeader(*start)
                      : *start == 0 && CountNumbers(row) > 2 && IsNameCell(row.cells.back());
    } else if (!NumberInLabel(corner) || Lowercase(corner).starts_with("unnamed")) {
      is_header =
          (!corner.empty() && IsIndexName(corner)) || LooksLikeIndex(0, below) ||
          (*start == 0 && (corner.empty() || (IsNameCell(corner) && CountNumbers(row) > 2)));
    }
    if (is_header) {
      header_ = &row;
      rows_ = below;
    }
    return is_header;
  }

  // Nothing but its values sets such a row apart from counts.
  bool IsBareHeader(size_t start) {
    const CsvRow& row = rows_[0];
    const size_t width = layout_.width;
    const double step_up = SumOfNumbers(rows_[1]) / SumOfNumbers(row);
    bool is_header =
        start == 0 ? !is_cautious_ || step_up >= 10'000
                   : width >= 2 * kConvincingRun || (width >= kConvincingRun && step_up >= 10);
    if (!is_cautious_ && AddUpAlike(rows_.subspan(1), 0)) is_header = !AddUpAlike(rows_, 0);
    layout_.may_have_header = !is_header && start == 0;
    if (is_header) {
      Warn(row, "reading ", start, ',', start + 1,
           ",... as a header; if these are counts, put a row of names above them");
    } else if (width > 2) {
      Warn(row, "reading ", start, ',', start + 1,
           ",... as counts; if this is a header, remove it");
    }
    return is_header;
  }

  std::vector<std::string_view> Column(size_t column, CsvRows rows) const {
    std::vector<std::string_view> cells;
    for (const CsvRow& row : rows) {
      if (row.cells.size() == layout_.width && !IsSummaryName(row.cells[0]) &&
          !IsProse(row, layout_.width)) {
        cells.emplace_back(row.cells[column]);
      }
    }
    return cells;
  }

  // One odd cell is damage, and no label.
  static bool AreLabels(const std::vector<std::string_view>& cells) {
    const auto is_label = [&](std::string_view cell) {
      return cells.size() > 1 ? cell.empty() || IsNameCell(cell)
                              : IsNameCell(cell) && NumberInLabel(cell).has_value();
    };
    return 2 * std::ranges::count_if(cells, is_label) > std::ssize(cells);
  }

  // The numbers may start again with each snapshot; this is the length of the first run.
  static size_t LayerRun(std::vector<std::string_view> cells) {
    if (cells.empty()) return 0;
    const size_t count = cells.size();
    cells.erase(std::find(cells.begin() + 1, cells.end(), cells.front()), cells.end());
    const std::optional<size_t> start = StartOfRun(cells);
    const bool is_short_cycle = cells.size() < count && start != 0;
    return start && *start <= kHighestFirstLayer && !is_short_cycle ? cells.size() : 0;
  }

  bool LooksLikeIndex(size_t column, CsvRows rows) const {
    const std::vector<std::string_view> cells = Column(column, rows);
    return AreLabels(cells) || LayerRun(cells) >= 2 || (cells.size() == 1 && cells[0] == "0");
  }

  // Null where the header has no cell for a column.
  const std::string* NameOf(size_t column) const {
    if (header_ == nullptr || column + header_->cells.size() < layout_.width) return nullptr;
    return &header_->cells[column + header_->cells.size() - layout_.width];
  }

  bool IsIndex(size_t column) {
    const std::vector<std::string_view> cells = Column(column, rows_);
    if (AreLabels(cells)) return true;
    const size_t run = LayerRun(cells);
    if (header_ != nullptr) {
      const std::string* name = NameOf(column);
      if (name == nullptr || IsIndexName(*name)) return true;
      if (NumberInLabel(*name)) return false;
      if (NumberInLabel(*NameOf(column + 1)) && run >= 2) return true;
    }
    if (run < 2) return false;
    // Expert counts are mostly powers of two.
    bool is_index = run >= kConvincingRun ||
                    (run >= 3 && (is_cautious_ ? cells[0] == "0"
                                               : !std::has_single_bit(layout_.width - column)));
    if (!is_cautious_ && AddUpAlike(rows_, column) != AddUpAlike(rows_, column + 1)) {
      is_index = AddUpAlike(rows_, column + 1);
    }
    Warn(rows_.front(), "column ", column + 1, " counts up from ", cells[0],
         is_index ? "; reading it as the layer's number" : "; reading it as counts",
         ". A header row such as layer,e0,e1,... or e0,e1,... settles this");
    return is_index;
  }

  void RefuseOtherTables() const {
    if (header_ == nullptr) return;
    const std::string place = reader_.Place(header_->line);
    for (const std::string& name : header_->cells) {
      Require(!IsExpertName(name) || &name == &header_->cells.front(), place, ": the column ",
              Excerpt(name),
              " makes this a list of records. Expected a row for each layer and a column for each "
              "expert, or the columns layer, expert and count");
    }
    const std::string& last = header_->cells.back();
    Require(!Lowercase(last).starts_with("layer") || !NumberInLabel(last), place,
            ": the columns are layers; transpose the table, to have a row for each layer");
  }

  // Totals, remarks, or an index that is not on the left.
  bool IsBesideCounts(const std::string& name, size_t column) const {
    if (NumberInLabel(name)) return false;
    const std::vector<std::string_view> cells = Column(column, rows_);
    const bool is_text = AreLabels(cells) && std::ranges::none_of(cells, IsNumber);
    return is_text || IsSummaryName(name) || IsLayerName(name) ||
           (!name.empty() && IsIndexName(name));
  }

  void FindCountColumns() {
    std::vector<size_t> candidates;
    std::vector<std::string> names;
    for (size_t column = layout_.index_columns; column < layout_.width; ++column) {
      const std::string* name = NameOf(column);
      if (name != nullptr && IsBesideCounts(*name, column)) continue;
      candidates.push_back(column);
      names.push_back(name != nullptr ? *name : "");
    }
    const std::string place =
        reader_.Place(header_ != nullptr ? header_->line : layout_.first_line);
    std::vector<size_t>& columns = layout_.count_columns;
    for (const size_t i : WithContext([&] { return FindExpertNames(names); }, place)) {
      columns.push_back(candidates[i]);
    }
    Require(!columns.empty(), place, ": no column holds counts");
    if (header_ == nullptr) return;
    if (!std::ranges::is_sorted(columns)) {
      Warn(*header_, "ordering the columns by their names' numbers");
    }
    const std::set<size_t> kept(columns.begin(), columns.end());
    for (size_t column = layout_.index_columns; column < layout_.width; ++column) {
      const std::string* name = NameOf(column);
      if (name != nullptr && !kept.contains(column)) {
        Warn(*header_, "leaving out the column ", Excerpt(*name));
      }
    }
  }

  // Without one, rows that differ in their step may all be of one layer.
  void FindLayerColumn() {
    const std::string* round = nullptr;
    for (size_t column = 0; column < layout_.width && !layout_.layer_column; ++column) {
      const std::string* name = NameOf(column);
      if (name == nullptr) continue;
      if (IsLayerName(*name)) layout_.layer_column = column;
      if (!IsRoundName(*name)) continue;
      const std::vector<std::string_view> cells = Column(column, rows_);
      if (std::set(cells.begin(), cells.end()).size() > 1) round = name;
    }
    if (round == nullptr || layout_.layer_column || is_cautious_) return;
    Fail(GS_INVALID_ARGUMENT, reader_.Place(header_->line), ": the rows differ in ",
         Excerpt(*round),
         ", so they may not be layers. If they are, number them in a column named layer");
  }

  CsvRows rows_;  // Those not yet passed over.
  bool is_cautious_;
  CsvReader& reader_;
  const CsvRow* header_ = nullptr;
  TableLayout layout_;
};

}  // namespace

TableLayout FindTableLayout(std::span<const CsvRow> sample, NumberedHeader numbered_header,
                            CsvReader& reader) {
  return LayoutFinder(sample, numbered_header, reader).Find();
}

bool IsNumericRow(const CsvRow& row) { return 2 * CountNumbers(row) >= CountFilled(row); }

bool IsProse(const CsvRow& row, size_t width) {
  const size_t filled = CountFilled(row);
  const size_t numbers = CountNumbers(row);
  const auto names = static_cast<size_t>(std::ranges::count_if(row.cells, IsNameCell));
  if (names == filled) return true;
  if (row.cells.size() == width) return false;
  // "expert 0  expert 1", split at spaces.
  if (names >= numbers && StartOfNumbering(row)) return true;
  const auto is_wordy = [](const std::string& cell) {
    return std::ranges::count_if(cell, IsLetter) > std::ranges::count_if(cell, IsDigit);
  };
  const bool has_words = names > 0 || (filled == 1 && is_wordy(row.cells.back()));
  return has_words && 2 * numbers <= filled && 2 * numbers < width;
}

}  // namespace gs::hotspot
