// The gearshift command as another's helper process.
#include "check/helper_main.hpp"

#include "check/examination.hpp"
#include "gearshift/cpp/error.hpp"
#include "registry/helper_process.hpp"

namespace gs::framework {
namespace {

// Only survival counts. The host that asked meets any other failure itself.
void TryToLoad(const Host& host, const std::string& path) {
  gs_status_free(Guard([&] {
    for (const PluginFile* file : host.catalog().LoadOrder(PluginAt(host, path))) {
      Tell(News::kBegin, file->path);
      gs_status_free(Guard([&] { host.Acquire({file, file->manifest.features.data()}); }));
      Tell(News::kPassed, file->path);
    }
  }));
}

}  // namespace

bool ServeAsHelper(const Strings& words) {
  if (words.size() < 2 || (words[1] != kTrialRole && words[1] != kCheckRole)) return false;
  const auto divider = std::find(words.begin() + 2, words.end(), "--");
  if (divider == words.end()) return false;
  BecomeHelper();
  const Strings arguments(words.begin() + 2, divider);
  const HostSettings settings{.session = std::make_shared<Session>(),
                              .given_folders = Strings(divider + 1, words.end()),
                              .executable_path = words[0]};
  settings.session->log.SetVerbosity(-1);
  if (words[1] == kCheckRole) {
    TrialLoads::SetScope(TrialLoads::Scope::kListed);
    Examine(settings, Examination::FromWords(arguments));
  } else {
    TrialLoads::SetScope(TrialLoads::Scope::kNone);
    const Host host(settings);
    for (const std::string& path : arguments) TryToLoad(host, path);
  }
  Tell(News::kDone);
  return true;
}

}  // namespace gs::framework
