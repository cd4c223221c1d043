// Traffic as text.
#include "tuning/shape_list.hpp"

#include <strings.h>

#include <cmath>
#include <iomanip>
#include <sstream>

#include "gearshift/io/csv_cells.hpp"
#include "gearshift/io/printable.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::model {
namespace {

constexpr std::string_view kRecordVersion = "1";
constexpr size_t kMaxListBytes = size_t{64} << 20;
constexpr std::string_view kCountColumn = "count";
constexpr std::string_view kRepeatsColumn = "repeats";
constexpr std::string_view kTallyColumns[] = {kCountColumn, kRepeatsColumn};

std::optional<uint64_t> TakeTally(NamedSizes& row, std::string_view name) {
  const auto found = row.find(name);
  if (found == row.end()) return std::nullopt;
  return row.extract(found).mapped();
}

void AddRow(NamedSizes row, const OpenAxes& axes, Traffic& traffic) {
  const uint64_t count = TakeTally(row, kCountColumn).value_or(1);
  const std::optional<uint64_t> repeats = TakeTally(row, kRepeatsColumn);
  traffic.Add(axes.Resolve(row), count, repeats);
}

int64_t WholeNumberIn(const std::string& cell, char separator) {
  const std::optional<long double> with_point = ParseNumber(cell, '.');
  const std::optional<long double> with_comma = ParseNumber(cell, ',');
  Require(!with_point || !with_comma || with_point == with_comma || separator == ',', "'", cell,
          "' may have a decimal mark or a thousands separator; save plain whole numbers");
  const long double number = with_point.value_or(with_comma.value_or(-1));
  Require(number >= 0 && number <= Traffic::kMaxRequests && number == std::floor(number), "'",
          cell.substr(0, 40), "' is not a whole number from 0 to 2^53");
  return static_cast<int64_t>(number);
}

// One line, which a spreadsheet does not take for a formula.
std::string HeadingOf(const std::string& name) {
  const std::string heading(TrimCell(Printable(name)));
  return heading.find_first_of("=+-@") == 0 ? '\'' + heading : heading;
}

// The name that a heading stands for, in any case of letters; or nothing.
std::string NameOfHeading(const std::string& heading, const std::vector<std::string>& names) {
  if (std::ranges::count(names, heading) > 0) return heading;
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    return heading == HeadingOf(name) || strcasecmp(name.c_str(), heading.c_str()) == 0;
  });
  return found != names.end() ? *found : "";
}

std::string CsvCell(const std::string& text) {
  if (text.find_first_of(StrCat(kCellSeparators, "\"'#")) == std::string::npos) return text;
  std::ostringstream cell;
  cell << std::quoted(text, '"', '"');
  return cell.str();
}

struct ListHeader {
  char separator = ',';
  std::vector<std::string> headings;
  std::vector<std::string> names;  // For each column; empty for one that means nothing here.
  size_t known = 0;
};

// Under the separator that finds the most names.
ListHeader ReadAsHeader(std::string_view line, const std::vector<std::string>& names) {
  ListHeader best;
  for (const char separator : kCellSeparators) {
    ListHeader header{.separator = separator};
    SplitCells(line, separator, header.headings);
    for (const std::string& heading : header.headings) {
      header.names.push_back(NameOfHeading(heading, names));
      header.known += header.names.back().empty() ? 0 : 1;
    }
    if (header.known > best.known) best = std::move(header);
  }
  return best;
}

class ListReader {
 public:
  ListReader(const std::string& path, const OpenAxes& axes)
      : path_(path),
        axes_(axes),
        text_(WithContext([&] { return ReadTextFile(path, kMaxListBytes); }, path)) {}

  // The header is the first line that names every open size. Titles may stand above it.
  void FindHeader() {
    constexpr size_t kMaxTitleLines = 100;
    std::vector<std::string> names = axes_.Names();
    names.insert(names.end(), std::begin(kTallyColumns), std::end(kTallyColumns));
    OwnedStatus complaint;
    size_t most_known = 0;
    while (line_number_ < kMaxTitleLines && NextLine()) {
      header_ = ReadAsHeader(line_, names);
      if (header_.known == 0) continue;
      OwnedStatus fault(Guard([&] { AtLine([&] { CheckHeader(); }); }));
      if (!fault) return;
      if (header_.known > most_known) complaint = std::move(fault);
      most_known = std::max(most_known, header_.known);
    }
    Check(complaint.release());
    std::string wanted;
    for (const auto& column : axes_.Columns({}, kTallyColumns)) wanted += column.name + ',';
    Fail(GS_INVALID_ARGUMENT, path_, ": no line is a header that names the model's open sizes, ",
         "such as ", wanted, kCountColumn);
  }

  void ReportUnknownColumns(const OnUnknownColumn& complain) const {
    for (size_t column = 0; column < header_.names.size(); ++column) {
      const std::string& heading = header_.headings[column];
      if (!header_.names[column].empty() || heading.empty()) continue;
      complain(StrCat(path_, ':', line_number_, ": the column '", heading,
                      "' is neither an open size of the model nor '", kCountColumn, "'"));
    }
  }

  void ReadRows(Traffic& traffic) {
    std::vector<std::string> cells;
    while (NextLine()) {
      SplitCells(line_, header_.separator, cells);
      if (cells.empty() || cells == header_.headings) continue;
      AtLine([&] { AddRow(NamedCells(cells), axes_, traffic); });
    }
  }

 private:
  template <typename Body>
  void AtLine(const Body& body) const {
    WithContext(body, path_, ':', line_number_);
  }

  // Passes over comments.
  bool NextLine() {
    while (std::getline(text_, line_)) {
      ++line_number_;
      if (line_.starts_with(kShapeRecordMark)) AtLine([&] { CheckVersion(); });
      // A spreadsheet's error value, such as #N/A, is a damaged row.
      if (line_ != "#" && !line_.starts_with("# ")) return true;
    }
    return false;
  }

  void CheckVersion() const {
    std::string version = line_.substr(kShapeRecordMark.size());
    version.resize(std::min(version.size(), version.find_first_of(kCellSeparators)));
    Require(version == kRecordVersion, "the record has version ", version,
            ", and this release reads version ", kRecordVersion);
  }

  void CheckHeader() const {
    Traffic unused;
    AddRow(NamedCells(std::vector<std::string>(header_.names.size(), "1")), axes_, unused);
  }

  NamedSizes NamedCells(const std::vector<std::string>& cells) const {
    Require(cells.size() <= header_.names.size(), "the row has ", cells.size(),
            " cells, and the header only ", header_.names.size());
    NamedSizes row;
    for (size_t column = 0; column < header_.names.size(); ++column) {
      const std::string& name = header_.names[column];
      if (name.empty()) continue;
      Require(column < cells.size() && !cells[column].empty(), "'", name, "' is empty");
      const int64_t number =
          WithContext([&] { return WholeNumberIn(cells[column], header_.separator); }, name);
      Require(row.emplace(name, number).second, "two columns are called '", name, "'");
    }
    return row;
  }

  std::string path_;
  const OpenAxes& axes_;
  std::istringstream text_;
  std::string line_;
  size_t line_number_ = 0;
  ListHeader header_;
};

}  // namespace

void ReadShapeList(const std::string& path, const OpenAxes& axes, Traffic& traffic,
                   const OnUnknownColumn& complain) {
  ListReader reader(path, axes);
  reader.FindHeader();
  reader.ReportUnknownColumns(complain);
  reader.ReadRows(traffic);
}

void ReadShapeText(std::string_view text, const OpenAxes& axes, Traffic& traffic) {
  AddRow(ParseNamedSizes(text), axes, traffic);
}

std::string ShapeRecordText(const OpenAxes& axes, const Traffic& traffic) {
  const std::vector<OpenSizes> shapes = traffic.CommonestFirst();
  const std::vector<OpenAxes::Column> columns = axes.Columns(shapes, kTallyColumns);
  std::string text = StrCat(kShapeRecordMark, kRecordVersion, '\n');
  for (const auto& [name, index] : columns) text += CsvCell(HeadingOf(name)) + ',';
  text += StrCat(kCountColumn, ',', kRepeatsColumn, '\n');
  for (const OpenSizes& sizes : shapes) {
    for (const auto& [name, index] : columns) text += StrCat(sizes[index], ',');
    text += StrCat(traffic.at(sizes).count, ',', traffic.at(sizes).repeats, '\n');
  }
  return text;
}

}  // namespace gs::model
