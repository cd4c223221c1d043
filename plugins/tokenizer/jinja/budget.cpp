#include "jinja/budget.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::jinja {
namespace {

constexpr size_t kMaxHeldBytes = size_t{256} << 20;

struct Account {
  bool is_open = false;
  size_t max_steps = 0;
  size_t steps = 0;
  size_t held_bytes = 0;
};

thread_local Account thread_account;

}  // namespace

Budget::Budget(size_t max_steps) { thread_account = {.is_open = true, .max_steps = max_steps}; }
Budget::~Budget() { thread_account = {}; }

void Spend(size_t steps) {
  Account& account = thread_account;
  if (!account.is_open) return;
  account.steps += steps;
  Require(account.steps <= account.max_steps, "it takes more than the limit of ", account.max_steps,
          " steps");
}

Holding::Holding(size_t bytes) {
  Account& account = thread_account;
  if (!account.is_open) return;
  SpendOnCopy(bytes);
  Require(account.held_bytes + bytes <= kMaxHeldBytes, "its values take more than the limit of ",
          kMaxHeldBytes, " bytes");
  account.held_bytes += bytes;
  bytes_ = bytes;
}

Holding::~Holding() { thread_account.held_bytes -= bytes_; }

}  // namespace gs::jinja
