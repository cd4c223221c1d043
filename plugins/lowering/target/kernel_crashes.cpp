#include "target/kernel_crashes.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <mutex>

#include "gearshift/cpp/exit_status.hpp"
#include "target/kernel_calls.hpp"

namespace gs::lowering {
namespace {

// Nothing that the handler calls may allocate, since the heap may be what the kernel has broken.

struct FatalSignal {
  int number;
  const char* name;
  struct sigaction former;
};

FatalSignal fatal_signals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGILL, "SIGILL"},
                               {SIGFPE, "SIGFPE"},   {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}};
bool is_the_command = false;

Dl_info BinaryAt(const void* code) {
  Dl_info binary{.dli_fname = "?"};
  dladdr(code, &binary);
  return binary;
}

// The calls that a crash may have come from.
class Suspects {
 public:
  bool empty() const { return count_ == 0; }

  // The innermost call of this thread. False if the thread has never made one.
  bool AddOwn() {
    const CallLog* log = CallLog::First();
    while (log != nullptr && !log->IsOfThisThread()) log = log->next();
    if (log != nullptr) AddCurrent(*log, nullptr);
    return log != nullptr;
  }

  // A pool's thread works for another's call, and a device's for its queue. Those of one binary
  // count, or all if it is null.
  void AddOthers(const void* binary) {
    for (const CallLog* log = CallLog::First(); log != nullptr; log = log->next()) {
      AddCurrent(*log, binary);
      const size_t before = count_;
      const auto queued = log->queued();
      for (const CallLog::Queued& call : queued) Add(call, binary);
      is_partial_ = is_partial_ || (count_ > before && log->queued_count() > queued.size());
    }
  }

  void Print(const char* signal_name) {
    const char* plugin = BinaryAt(calls_[0].code).dli_fname;
    Append({"error: plugin ", plugin, ": it crashed (", signal_name, ") in the "});
    for (size_t i = 0; i < count_; ++i) {
      const auto& [code, stage, node] = calls_[i];
      Append({i == 0 ? "" : ", or the ", stage, " of node '", node.name, "' (", node.domain,
              *node.domain != '\0' ? "." : "", node.op, ")"});
    }
    Append({is_partial_ ? ", or for a later node" : "", "; `gearshift plugins check ", plugin,
            "` may tell more"});
    text_[length_++] = '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text_.data(), length_);
  }

 private:
  void AddCurrent(const CallLog& log, const void* binary) {
    const KernelCall* call = log.current();
    if (call == nullptr || !IsIn(call->code, binary)) return;
    Add({call->code, call->stage, {call->node->name, call->node->domain, call->node->op}}, binary);
  }

  void Add(const CallLog::Queued& call, const void* binary) {
    const auto is_the_same = [&](const auto& other) { return other.node.name == call.node.name; };
    if (!IsIn(call.code, binary) || std::any_of(&calls_[0], &calls_[count_], is_the_same)) return;
    if (count_ + 1 < calls_.size()) {
      calls_[count_++] = call;
    } else {
      is_partial_ = true;
    }
  }

  static bool IsIn(const void* code, const void* binary) {
    return binary == nullptr || BinaryAt(code).dli_fbase == binary;
  }

  // A model's names may be long, and may hold escape codes.
  void Append(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      for (const char c : piece.substr(0, std::min<size_t>(1024, text_.size() - 1 - length_))) {
        text_[length_++] = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
      }
    }
  }

  std::array<CallLog::Queued, 9> calls_{};
  size_t count_ = 0;
  bool is_partial_ = false;
  std::array<char, 4096> text_{};
  size_t length_ = 0;
};

// On a thread that is in no call, the innermost plugin on the stack that has some is to blame.
void FindByStack(Suspects& suspects) {
  std::array<void*, 32> frames{};
  const int count = backtrace(frames.data(), frames.size());
  const void* own_binary = BinaryAt(&fatal_signals).dli_fbase;
  for (int i = 0; i < count && suspects.empty(); ++i) {
    const void* binary = BinaryAt(frames[i]).dli_fbase;
    if (binary != nullptr && binary != own_binary) suspects.AddOthers(binary);
  }
}

// False if no operator or kernel is the cause.
bool ReportCrash(const FatalSignal& signal) {
  Suspects suspects;
  if (!suspects.AddOwn()) {
    FindByStack(suspects);
    // A function that ends in a call of memcpy leaves no frame. But another program's threads may
    // crash for reasons of their own.
    if (suspects.empty() && is_the_command) suspects.AddOthers(nullptr);
  }
  if (suspects.empty()) return false;

  // A pool's threads tend to crash together. The others must not end the process before the line.
  static std::atomic_flag has_begun;
  static std::atomic_flag has_ended;
  if (!has_begun.test_and_set()) {
    suspects.Print(signal.name);
    has_ended.test_and_set();
  }
  while (!has_ended.test()) continue;
  return true;
}

void OnFatalSignal(int number, siginfo_t* info, void* context) {
  const FatalSignal& signal = *std::ranges::find(fatal_signals, number, &FatalSignal::number);
  const struct sigaction& former = signal.former;
  const bool is_a_fault = info->si_code > 0;
  const bool is_reported = (is_a_fault || info->si_pid == getpid()) && ReportCrash(signal);
  if (is_reported && is_the_command && former.sa_handler == SIG_DFL) _exit(kExitFailed);

  const bool may_go_on = !is_reported && former.sa_handler != SIG_DFL &&
                         former.sa_handler != SIG_IGN && (former.sa_flags & SA_RESETHAND) == 0;
  if (!may_go_on) {
    sigaction(number, &former, nullptr);
    if (!is_a_fault || number == SIGTRAP) raise(number);  // A fault comes again by itself.
  } else if ((former.sa_flags & SA_SIGINFO) != 0) {
    former.sa_sigaction(number, info, context);  // Some runtimes fault on purpose.
  } else {
    former.sa_handler(number);
  }
}

}  // namespace

void ReportKernelCrashes(Host host) {
  static std::once_flag once;
  std::call_once(once, [&] {
    std::error_code unknown;
    is_the_command =
        std::filesystem::equivalent("/proc/self/exe", host.table()->executable_path, unknown);
    void* frame = nullptr;
    backtrace(&frame, 1);  // The first call loads a library.
    struct sigaction action{};
    action.sa_sigaction = OnFatalSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (FatalSignal& signal : fatal_signals) sigaction(signal.number, &action, &signal.former);
  });
}

}  // namespace gs::lowering
