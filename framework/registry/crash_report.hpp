// Turns a crash in a plugin's start or end into a message and an exit status.
#pragma once

#include <string>
#include <string_view>

namespace gs::framework {

// Such as "crashed (SIGSEGV)". Safe in a signal handler.
std::string_view DescribeSignal(int signal);

// What to do about a plugin that does not survive being loaded.
std::string CrashAdvice(const std::string& path);

// While one lives, a fatal signal or a call of exit on its thread prints what happened and ends the
// process with status 1. It does nothing unless the program has called Enable, since the signals of
// an embedding program are its own.
class CrashReport {
 public:
  static void Enable();

  // `stage` ends the sentence "it crashed ...".
  CrashReport(const std::string& path, std::string_view stage);
  ~CrashReport();
  CrashReport(const CrashReport&) = delete;
  CrashReport& operator=(const CrashReport&) = delete;

 private:
  static void OnSignal(int signal);
  [[noreturn]] void End(std::string_view event) const;

  std::string opening_;  // Written beforehand, since a handler cannot allocate.
  std::string ending_;
  const CrashReport* outer_ = nullptr;
};

}  // namespace gs::framework
