// An open communicator of the feature distributed.collectives, for C++.
#pragma once

#include <cstdlib>
#include <exception>
#include <span>
#include <string>
#include <utility>

#include "gearshift/collectives.h"
#include "gearshift/cpp/host.hpp"

namespace gs {

// collectives.h describes each call.
class Communicator {
 public:
  explicit Communicator(const Host& host, gs_options options = {})
      : Communicator(
            host.Acquire<gs_collectives>("distributed.collectives", "1", GS_COLLECTIVES_ID),
            options) {}
  Communicator(Feature<gs_collectives> feature, gs_options options) : table_(feature.table) {
    Check(table_->open(feature.self, options, &handle_));
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // A rank that leaves by an exception does not wait for the others.
  ~Communicator() {
    if (std::uncaught_exceptions() > exceptions_at_open_) {
      Abandon();
    } else {
      gs_status_free(table_->close(handle_));
    }
  }

  // Unlike the destructor, it reports a failure.
  void Close() { Check(table_->close(std::exchange(handle_, nullptr))); }
  void Abandon() noexcept { table_->abandon(std::exchange(handle_, nullptr)); }
  [[noreturn]] void Abort(const std::string& message) const {
    table_->abort(handle_, message.c_str());
    std::abort();
  }

  size_t rank() const { return table_->rank(handle_); }
  size_t rank_count() const { return table_->rank_count(handle_); }
  std::string_view transport() const { return table_->transport(handle_); }

  void Barrier() { Check(table_->barrier(handle_)); }

  std::span<const gs_bytes> AllGather(std::span<const std::byte> data) {
    const gs_bytes* parts = nullptr;
    Check(table_->all_gather(handle_, data.data(), data.size(), &parts));
    return {parts, rank_count()};
  }

  void AllReduce(std::span<float> values, gs_reduce_op op = GS_REDUCE_SUM) {
    Check(table_->all_reduce(handle_, values.data(), values.size(), GS_REDUCE_FLOAT32, op));
  }
  void AllReduce(std::span<double> values, gs_reduce_op op = GS_REDUCE_SUM) {
    Check(table_->all_reduce(handle_, values.data(), values.size(), GS_REDUCE_FLOAT64, op));
  }
  void AllReduce(std::span<int64_t> values, gs_reduce_op op = GS_REDUCE_SUM) {
    Check(table_->all_reduce(handle_, values.data(), values.size(), GS_REDUCE_INT64, op));
  }

  size_t RoundCapacity(size_t width, size_t choices_per_token) const {
    return table_->round_capacity(handle_, width, choices_per_token);
  }

  // Fills in struct_size. Returns each rank's message.
  std::span<const gs_message* const> Dispatch(gs_dispatch dispatch) {
    dispatch.struct_size = sizeof(dispatch);
    const gs_message* const* messages = nullptr;
    Check(table_->dispatch(handle_, &dispatch, &messages));
    return {messages, rank_count()};
  }

  void Combine(const float* weights, float* out_sums, const float** out_results = nullptr) {
    Check(table_->combine(handle_, weights, out_sums, out_results));
  }

  void Progress() { Check(table_->progress(handle_)); }

 private:
  const gs_collectives* table_;
  gs_communicator* handle_ = nullptr;
  int exceptions_at_open_ = std::uncaught_exceptions();
};

}  // namespace gs
