// libFuzzer's entry points, and the verdict on an input.
#include "fuzz/harness.hpp"

#include <sys/time.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "gearshift/cpp/error.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace gs::fuzz {
namespace {

// In time on the CPU, so that a busy machine makes no hang.
constexpr time_t kHangSeconds = 20;

Target::Read read_input = nullptr;
Target::Mutate mutate_input = nullptr;

void ReportHangAfter(time_t seconds) {
  std::signal(SIGVTALRM, [](int) { std::abort(); });
  const itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

Target::Target(Read read, Mutate mutate) noexcept {
  read_input = read;
  mutate_input = mutate;
}

bool Attempt(const std::function<void()>& work) {
  const OwnedStatus failure(Guard(work));
  if (failure && (failure->code == GS_INTERNAL || *failure->message == '\0')) {
    Report(StrCat("an internal error: ", failure->message));
  }
  return !failure;
}

void Report(const std::string& finding) {
  std::fprintf(stderr, "ERROR: %s\n", finding.c_str());
  std::abort();
}

std::string MutatedBytes(std::string bytes, size_t max_bytes) {
  const size_t size = std::min(bytes.size(), max_bytes);
  bytes.resize(max_bytes);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, max_bytes));
  return bytes;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ReportHangAfter(kHangSeconds);
  Attempt([&] { read_input({reinterpret_cast<const char*>(data), size}); });
  ReportHangAfter(0);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::string input(reinterpret_cast<const char*>(data), size);
  if (mutate_input != nullptr && mutate_input(input, seed) && input.size() <= max_size) {
    return input.copy(reinterpret_cast<char*>(data), max_size);
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace gs::fuzz
