// A second gearshift process, which runs plugin code that this one may not survive. What the two
// say to each other is private to one release.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "gearshift/host.h"

namespace gs::framework {

// A helper's line is: gearshift ROLE ARGUMENT... -- PLUGIN_FOLDER...
inline constexpr std::string_view kTrialRole = "__try-plugins";
inline constexpr std::string_view kCheckRole = "__check-plugin";

enum class News : char {
  kBegin = 'b',  // Each restarts the clock.
  kNote = 'n',
  kPassed = 'p',
  kFailed = 'f',
  kSkipped = 's',
  kDone = 'd'
};

struct HelperTask {
  std::string_view role;
  Strings arguments;
  Strings first_folders;  // Searched before the host's.
  std::chrono::duration<double> time_limit;
  bool silent = false;  // Otherwise, all that it prints goes to standard error.
};

// Returns once the helper is gone. Unless it finished, the result says what it did instead, such as
// "crashed (SIGSEGV)". Nothing is forked and no signal is touched, so any program may call it.
std::optional<std::string> RunHelper(const gs_host& host, const HelperTask& task,
                                     const std::function<void(News, const std::string&)>& hear);

// The helper's side.
void BecomeHelper();
void Tell(News news, std::string_view text = "");

}  // namespace gs::framework
