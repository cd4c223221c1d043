// The recipes that move whole rows.
#include "weights/weight.hpp"

#include <algorithm>
#include <cstring>

#include "gearshift/cpp/error.hpp"
#include "weights/random.hpp"

namespace gs::checkpoint {
namespace {

size_t RowsOfOneMatrix(const Weight& weight) { return weight->shape().end()[-2]; }

Shape WithRows(Shape shape, size_t rows) {
  shape.end()[-2] = static_cast<int64_t>(rows);
  return shape;
}

// A vector's elements become rows, so that what moves rows can move them.
Weight AsColumn(const Weight& vector) {
  return Reshaped(vector->format().is_quantised() ? AsFloat32(vector) : vector,
                  {vector->shape()[0], 1});
}

Weight AsVector(const Weight& column) { return Reshaped(column, {column->shape()[0]}); }

class Joined final : public Recipe {
 public:
  struct Run {
    Weight source;
    size_t first;
    size_t count;
  };

  Joined(Shape shape, std::string identity, std::vector<Run> runs)
      : Recipe(runs[0].source->format(), std::move(shape), std::move(identity)),
        runs_(std::move(runs)) {
    size_t end = 0;
    for (const Run& run : runs_) ends_.push_back(end += run.count);
  }

  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    for (size_t i = std::ranges::upper_bound(ends_, first) - ends_.begin(); count > 0; ++i) {
      const size_t left = ends_[i] - first;
      const size_t rows = std::min(count, left);
      runs_[i].source->ReadRows(runs_[i].first + runs_[i].count - left, rows, out);
      first += rows;
      count -= rows;
      out += rows * row_bytes();
    }
  }

 private:
  std::vector<Run> runs_;
  std::vector<size_t> ends_;
};

Weight Join(Shape shape, std::string identity, std::vector<Joined::Run> runs) {
  if (std::ranges::all_of(runs, [](const Joined::Run& run) { return run.source->is_random(); })) {
    return RandomWeight(runs[0].source->format(), std::move(shape), identity);
  }
  return std::make_shared<Joined>(std::move(shape), std::move(identity), std::move(runs));
}

class Picked final : public Recipe {
 public:
  Picked(Weight source, std::string identity, std::vector<int64_t> order)
      : Recipe(source->format(), WithRows(source->shape(), order.size()), std::move(identity)),
        source_(std::move(source)),
        order_(std::move(order)) {}

  // A read for each row would be slow, so rows that lie near each other are read together.
  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    const size_t window = std::max<size_t>(kWindowBytes / row_bytes(), 1);
    std::vector<std::byte> nearby;
    for (const size_t end = first + count; first < end;) {
      size_t low = SourceRow(first);
      size_t high = low;
      size_t last = first + 1;
      for (; last < end; ++last) {
        const size_t row = SourceRow(last);
        if (std::max(high, row) - std::min(low, row) >= window) break;
        low = std::min(low, row);
        high = std::max(high, row);
      }
      nearby.resize((high + 1 - low) * row_bytes());
      source_->ReadRows(low, high + 1 - low, nearby.data());
      for (; first < last; ++first, out += row_bytes()) {
        std::memcpy(out, &nearby[(SourceRow(first) - low) * row_bytes()], row_bytes());
      }
    }
  }

 private:
  static constexpr size_t kWindowBytes = size_t{512} << 10;

  size_t SourceRow(size_t row) const {
    return row / order_.size() * RowsOfOneMatrix(source_) + order_[row % order_.size()];
  }

  Weight source_;
  std::vector<int64_t> order_;
};

class SameBytes final : public Recipe {
 public:
  SameBytes(Weight source, Shape shape)
      : Recipe(source->format(), std::move(shape), source->identity()),
        source_(std::move(source)) {}

  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    source_->Read(first * row_bytes(), {out, count * row_bytes()});
  }

 private:
  Weight source_;
};

std::vector<Weight> InOneFormat(std::vector<Weight> parts) {
  Require(!parts.empty(), "there are no weights to join");
  if (HaveOneFormat(parts)) return parts;
  for (Weight& part : parts) part = AsFloat32(part);
  return parts;
}

std::string IdentityOfAll(const char* verb, const std::vector<Weight>& parts) {
  std::string text = verb;
  for (const Weight& part : parts)
    text += StrCat('(', part->identity(), ShapeText(part->shape()), ')');
  return text;
}

}  // namespace

std::string ShapeText(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += StrCat(text.empty() ? "" : ", ", size);
  return StrCat('[', text, ']');
}

size_t CountElements(const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 46;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && count > kMaxElements / size)) {
      Fail(GS_INVALID_ARGUMENT, "no tensor can have the shape ", ShapeText(shape));
    }
    count *= size;
  }
  return count;
}

Recipe::Recipe(const BlockFormat& format, Shape shape, std::string identity)
    : format_(format), shape_(std::move(shape)), identity_(std::move(identity)) {
  const size_t elements = CountElements(shape_);
  if (shape_.empty() || elements == 0 || depth() % format_.weights != 0) {
    Fail(GS_INVALID_ARGUMENT, "no weight in ", format_.name, " can have the shape ",
         ShapeText(shape_));
  }
  row_count_ = elements / depth();
}

void Recipe::Read(size_t offset, std::span<std::byte> out) const {
  Require(offset <= bytes() && out.size() <= bytes() - offset, "a weight of ", bytes(),
          " bytes has no ", out.size(), " at offset ", offset);
  while (!out.empty()) {
    const size_t lead = offset % row_bytes();
    size_t done = out.size() / row_bytes() * row_bytes();
    if (lead == 0 && done > 0) {
      ReadRows(offset / row_bytes(), done / row_bytes(), out.data());
    } else {
      std::vector<std::byte> row(row_bytes());
      ReadRows(offset / row_bytes(), 1, row.data());
      done = std::min(out.size(), row_bytes() - lead);
      std::memcpy(out.data(), &row[lead], done);
    }
    offset += done;
    out = out.subspan(done);
  }
}

Weight RowRange(const Weight& weight, int64_t first, int64_t count) {
  if (weight->shape().size() == 1) return AsVector(RowRange(AsColumn(weight), first, count));
  const size_t rows = RowsOfOneMatrix(weight);
  Require(first >= 0 && count > 0 && count <= static_cast<int64_t>(rows) - first,
          "a weight of shape ", ShapeText(weight->shape()), " has no ", count, " rows from row ",
          first);
  std::vector<Joined::Run> runs;
  for (size_t start = 0; start < weight->row_count(); start += rows) {
    runs.push_back({weight, start + first, static_cast<size_t>(count)});
  }
  return Join(WithRows(weight->shape(), count),
              StrCat(IdentityOfAll("rows", {weight}), first, '+', count), std::move(runs));
}

Weight PickedRows(const Weight& weight, std::vector<int64_t> order) {
  if (weight->shape().size() == 1) return AsVector(PickedRows(AsColumn(weight), std::move(order)));
  std::string identity = IdentityOfAll("picked", {weight});
  for (const int64_t row : order) {
    Require(static_cast<size_t>(row) < RowsOfOneMatrix(weight), "a weight has no row ", row);
    identity += StrCat(row, ',');
  }
  if (weight->is_random()) {
    return RandomWeight(weight->format(), WithRows(weight->shape(), order.size()), identity);
  }
  return std::make_shared<Picked>(weight, std::move(identity), std::move(order));
}

Weight Deinterleaved(const Weight& weight, int64_t group) {
  if (weight->shape().size() == 1) return AsVector(Deinterleaved(AsColumn(weight), group));
  const auto rows = static_cast<int64_t>(RowsOfOneMatrix(weight));
  if (group == 0) group = rows;
  Require(group > 0 && group % 2 == 0 && rows % group == 0, rows, " rows are not pairs in runs of ",
          group);
  std::vector<int64_t> order(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t within = row % group;
    order[row - within + within % 2 * (group / 2) + within / 2] = row;
  }
  return PickedRows(weight, std::move(order));
}

bool HaveOneFormat(const std::vector<Weight>& parts) {
  return std::ranges::all_of(
      parts, [&](const Weight& part) { return part->format().type == parts[0]->format().type; });
}

Weight Concatenated(const std::vector<Weight>& parts) {
  std::vector<Weight> alike = InOneFormat(parts);
  if (alike.size() == 1) return alike[0];
  const bool are_vectors = alike[0]->shape().size() == 1;
  size_t rows = 0;
  for (Weight& part : alike) {
    if (part->shape().size() == 1 && are_vectors) part = AsColumn(part);
    Require(
        part->shape().size() > 1 && WithRows(part->shape(), 0) == WithRows(alike[0]->shape(), 0),
        "weights of shapes ", ShapeText(alike[0]->shape()), " and ", ShapeText(part->shape()),
        " cannot be joined");
    rows += RowsOfOneMatrix(part);
  }
  std::vector<Joined::Run> runs;
  for (size_t matrix = 0; matrix < alike[0]->row_count() / RowsOfOneMatrix(alike[0]); ++matrix) {
    for (const Weight& part : alike) {
      runs.push_back({part, matrix * RowsOfOneMatrix(part), RowsOfOneMatrix(part)});
    }
  }
  const Weight joined =
      Join(WithRows(alike[0]->shape(), rows), IdentityOfAll("joined", alike), std::move(runs));
  return are_vectors ? AsVector(joined) : joined;
}

Weight Stacked(const std::vector<Weight>& experts) {
  const std::vector<Weight> alike = InOneFormat(experts);
  Shape shape = alike[0]->shape();
  std::vector<Joined::Run> runs;
  for (const Weight& expert : alike) {
    Require(expert->shape() == shape, "weights of shapes ", ShapeText(shape), " and ",
            ShapeText(expert->shape()), " cannot be stacked");
    runs.push_back({expert, 0, expert->row_count()});
  }
  shape.insert(shape.begin(), std::ssize(alike));
  return Join(std::move(shape), IdentityOfAll("stacked", alike), std::move(runs));
}

Weight Reshaped(const Weight& weight, Shape shape) {
  if (shape == weight->shape()) return weight;
  Require(CountElements(shape) == CountElements(weight->shape()), "a weight of shape ",
          ShapeText(weight->shape()), " cannot become ", ShapeText(shape));
  if (weight->is_random()) {
    const std::string identity = IdentityOfAll("reshaped", {weight});
    return RandomWeight(weight->format(), std::move(shape), identity);
  }
  return std::make_shared<SameBytes>(weight, std::move(shape));
}

}  // namespace gs::checkpoint
