// The Hungarian method, read as an auction. Columns have prices, and each row holds the column that
// leaves it the most profit, or none if no column leaves it any. Rows join one at a time, along the
// chain of displacements that loses the least, which Dijkstra's algorithm finds.
#include "policies/matching.hpp"

#include <limits>
#include <queue>
#include <tuple>
#include <utility>

namespace gs::hotspot {
namespace {

class Auction {
 public:
  // Column size + row is that row's way to take nothing.
  explicit Auction(const GainMatrix& gains)
      : gains_(gains),
        size_(gains.size()),
        columns_(2 * size_),
        column_of_row_(size_, kNobody),
        profits_(size_) {}

  void Join(size_t newcomer) {
    Offer(newcomer, 0);
    size_t column = TakeNearest();
    for (; columns_[column].holder != kNobody; column = TakeNearest()) {
      Offer(columns_[column].holder, columns_[column].loss);
    }
    RaisePrices(newcomer, columns_[column].loss);
    while (column != kNobody) {
      const size_t row = columns_[column].holder = columns_[column].bidder;
      column = std::exchange(column_of_row_[row], column);
    }
  }

  // Rows that took nothing share out the columns that are left.
  Matching Close() && {
    Matching matching;
    size_t spare = 0;
    for (size_t row = 0; row < size_; ++row) {
      size_t& column = column_of_row_[row];
      matching.total += profits_[row] + columns_[column].price;
      if (column < size_) continue;
      while (columns_[spare].holder != kNobody) ++spare;
      column = spare++;
    }
    matching.column_of_row = std::move(column_of_row_);
    return matching;
  }

 private:
  static constexpr size_t kNobody = std::numeric_limits<size_t>::max();
  static constexpr int32_t kUnreached = std::numeric_limits<int32_t>::max();

  struct Column {
    size_t holder = kNobody;
    int32_t price = 0;
    int32_t loss = kUnreached;  // Of the best chain that ends here, with a move of `bidder`.
    size_t bidder = kNobody;
  };

  // Extends a chain by each column that the displaced row could move to.
  void Offer(size_t row, int32_t loss_so_far) {
    const auto bid = [&](size_t index, int32_t gain) {
      Column& column = columns_[index];
      const int32_t loss = loss_so_far + profits_[row] + column.price - gain;
      if (loss >= column.loss) return;
      if (column.loss == kUnreached) reached_.push_back(index);
      column.loss = loss;
      column.bidder = row;
      frontier_.emplace(loss, column.holder != kNobody, index);
    };
    for (const Gain& gain : gains_[row]) bid(gain.column, gain.amount);
    bid(size_ + row, 0);
  }

  size_t TakeNearest() {
    while (true) {
      const auto [loss, is_held, column] = frontier_.top();
      frontier_.pop();
      if (loss == columns_[column].loss) return column;
    }
  }

  // Makes the chosen chain as good for its rows as what they hold, and forgets the search.
  void RaisePrices(size_t newcomer, int32_t least_loss) {
    profits_[newcomer] = -least_loss;
    for (const size_t index : reached_) {
      Column& column = columns_[index];
      const int32_t loss = std::exchange(column.loss, kUnreached);
      if (loss >= least_loss) continue;
      column.price += least_loss - loss;
      profits_[column.holder] -= least_loss - loss;
    }
    reached_.clear();
    frontier_ = {};
  }

  // Among equal losses a free column comes first, since it ends the search.
  using Reach = std::tuple<int32_t, bool, size_t>;

  const GainMatrix& gains_;
  size_t size_;
  std::vector<Column> columns_;
  std::vector<size_t> column_of_row_;
  std::vector<int32_t> profits_;
  std::vector<size_t> reached_;
  std::priority_queue<Reach, std::vector<Reach>, std::greater<>> frontier_;
};

}  // namespace

Matching BestMatching(const GainMatrix& gains) {
  Auction auction(gains);
  for (size_t row = 0; row < gains.size(); ++row) auction.Join(row);
  return std::move(auction).Close();
}

}  // namespace gs::hotspot
