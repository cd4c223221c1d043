#include "device/reports.hpp"

#include <algorithm>

namespace gs::gpu {
namespace {

std::string TextOfFault(std::string text, const Fault& fault) {
  for (const int64_t number : {fault.value, fault.limit}) {
    const size_t gap = text.find("{}");
    if (gap != std::string::npos) text.replace(gap, 2, std::to_string(number));
  }
  return text;
}

}  // namespace

ReportPage::~ReportPage() {
  if (block_ != nullptr) gpu_.Release(block_);
  if (copy_ != nullptr) gpu_.driver().ReleasePinned(copy_);
}

gs_memory ReportPage::Place(Report& report) {
  if (block_ == nullptr) {
    if (copy_ == nullptr) copy_ = static_cast<std::byte*>(gpu_.driver().AllocatePinned(kBytes));
    if (copy_ == nullptr) Fail(GS_OUT_OF_MEMORY, "cannot pin ", kBytes, " bytes");
    block_ = gpu_.Allocate(kBytes, SIZE_MAX);
    Clear();
  }
  const std::tuple key(report.node_index, report.message, report.bytes);
  auto slot = offsets_.find(key);
  if (slot == offsets_.end()) {
    RequireSupport(report.bytes <= kBytes - used_bytes_,
                   "the model's routing counts and checks of ", "indices need more than ", kBytes,
                   " bytes");
    slot = offsets_.emplace(key, used_bytes_).first;
    used_bytes_ += RoundUp(report.bytes, alignof(Fault));
  }
  report.offset = slot->second;
  return {block_, report.offset};
}

void ReportPage::Fetch(std::span<const Report> reports) {
  size_t begin = kBytes;
  size_t end = 0;
  for (const Report& report : reports) {
    begin = std::min(begin, report.offset);
    end = std::max(end, report.offset + report.bytes);
  }
  queue_.Download({block_, begin}, end - begin, copy_ + begin);
  if (std::ranges::any_of(reports, [](const Report& each) { return each.observer != nullptr; })) {
    queue_.Fill({block_, begin}, end - begin, 0);
  }
}

void ReportPage::Read(std::span<const Report> reports) const {
  for (const Report& report : reports) {
    if (report.message == nullptr) continue;
    const auto& fault = *reinterpret_cast<const Fault*>(copy_ + report.offset);
    if (fault.is_set == 0) continue;
    Fail(GS_INVALID_ARGUMENT, report.node, ": ", TextOfFault(report.message, fault));
  }
  for (const Report& report : reports) {
    if (report.observer == nullptr) continue;
    const gs_routing routing{sizeof(gs_routing), report.node_index, report.sequence_length,
                             report.bytes / sizeof(uint32_t),
                             reinterpret_cast<const uint32_t*>(copy_ + report.offset)};
    report.observer->routed(report.observer, &routing);
  }
}

void ReportPage::Clear() {
  if (block_ != nullptr) queue_.Fill({block_, 0}, kBytes, 0);
}

}  // namespace gs::gpu
