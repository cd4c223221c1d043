#include "runtime/workspace_kernels.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "gearshift/cpp/process.hpp"

namespace gs::lowering {
namespace {

// One for the process: a replaced model's last runs overlap its successor's first.
struct HeldClaims {
  std::mutex mutex;
  std::condition_variable yielded;
  std::vector<const ClaimFixedMemory*> claims;

  static HeldClaims& Get() { return PerProcess<HeldClaims>::Shared(); }
};

}  // namespace

AcceptFixedMemory::AcceptFixedMemory(gs_region region, Placement placement, size_t needed_bytes)
    : memory_{region.address, 0} {
  Require(region.bytes >= needed_bytes, "the fixed ", NameOf(placement), " memory has ",
          region.bytes, " bytes, but ", needed_bytes, " are needed");
}

void ClaimFixedMemory::Run() {
  HeldClaims& held = HeldClaims::Get();
  const auto in_the_way = [this](const ClaimFixedMemory* other) {
    if (!Overlaps(*other)) return false;
    if (other->holder_ != holder_) return true;
    Fail(GS_FAILED_PRECONDITION, "the fixed ", NameOf(placement_),
         " memory is in use by the run whose callback started this one");
  };
  std::unique_lock lock(held.mutex);
  holder_ = std::this_thread::get_id();
  held.yielded.wait(lock, [&] { return std::ranges::none_of(held.claims, in_the_way); });
  held.claims.push_back(this);
}

void ClaimFixedMemory::Release() {
  HeldClaims& held = HeldClaims::Get();
  const std::lock_guard lock(held.mutex);
  std::erase(held.claims, this);
  held.yielded.notify_all();
}

bool ClaimFixedMemory::Overlaps(const ClaimFixedMemory& other) const {
  if (placement_ != other.placement_) return false;
  if (placement_ == Placement::kAccelerator) return memory_.handle == other.memory_.handle;
  const auto mine = reinterpret_cast<uintptr_t>(memory_.handle);
  const auto theirs = reinterpret_cast<uintptr_t>(other.memory_.handle);
  return mine < theirs + other.bytes_ && theirs < mine + bytes_;
}

}  // namespace gs::lowering
