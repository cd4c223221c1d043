// What carries bytes between ranks. No call here has a deadline: Link adds that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "comm/settings.hpp"
#include "gearshift/cpp/rounding.hpp"

namespace gs::distributed {

inline constexpr size_t kPageBytes = 4096;

// Each rank has one segment, which the others can write. A fabric that is destroyed without Close
// marks the job as failed.
class Fabric {
 public:
  virtual ~Fabric() = default;

  virtual size_t rank() const = 0;
  virtual size_t rank_count() const = 0;

  // Collective. Returns each rank's text, which should be a line or two.
  virtual std::vector<std::string> GatherText(const std::string& text) = 0;

  // Collective, once. Returns each rank's page-aligned segment, or null if it is not in this
  // process's memory. The first zeroed_bytes of each are zero.
  virtual std::vector<std::byte*> CreateSegments(size_t bytes, size_t zeroed_bytes) = 0;

  // Collective.
  virtual void Close() = 0;

  // The rest is for segments that are not in memory. A put borrows its data until Flush, after
  // which the peer has it.
  virtual void Put(size_t peer, size_t offset, std::span<const std::byte> data) = 0;
  virtual void Flush(size_t peer) = 0;
  virtual void Add(size_t peer, size_t offset, int32_t value) = 0;

  // Lets in what the peers have sent.
  virtual void Progress() = 0;
};

// Collective. Joins the job that this process was started in.
std::unique_ptr<Fabric> OpenFabric(const CommSettings& settings);

}  // namespace gs::distributed
