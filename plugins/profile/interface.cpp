#include "interface.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "chrome_trace.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/io/files.hpp"
#include "recorder.hpp"
#include "summary.hpp"

struct gs_profile : gs_observer {
  gs_profile(gs::Host host, std::string file, gs_options options, const gs_observer* next_observer)
      : gs_observer{.struct_size = sizeof(gs_observer), .routed = PassOn, .tracer = &recorder},
        path(std::move(file)),
        next(next_observer),
        recorder(host, options) {}

  static void PassOn(const gs_observer* self, const gs_routing* routing) {
    const gs_observer* next = static_cast<const gs_profile*>(self)->next;
    if (next != nullptr) next->routed(next, routing);
  }

  std::string path;
  const gs_observer* next;
  gs::profile::Recorder recorder;

  std::mutex mutex;
  gs::profile::Ranks ranks;  // Rank 0 is the recorder's, as of the last save.
};

namespace gs::profile {
namespace {

// A long bench should not end with nowhere to write.
void PrepareToWrite(const std::string& path) {
  struct stat status{};
  const bool is_other = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  Require(!is_other && !path.ends_with('/'), path, ": a profile is a file, and this is not one");
  const std::string folder = FolderOf(path);
  MakeFolder(folder);
  if (access(folder.c_str(), W_OK) != 0) {
    Fail(GS_IO_ERROR, path, ": cannot write the file: ", std::generic_category().message(errno));
  }
}

gs_status* CreateProfile(void* self, const char* path, gs_options options, const gs_observer* next,
                         gs_profile** out) {
  return Guard([&] {
    Require(path != nullptr && *path != '\0', "the profile has no path");
    if (next != nullptr) RequireStruct(next);
    const Host host = Host::FromSelf(self);
    const OptionList checked = CheckedOptions(host, "profile.profiler@1", options);
    auto profile = std::make_unique<gs_profile>(host, path, OptionView(checked).get(), next);
    PrepareToWrite(path);
    *out = profile.release();
  });
}

gs_status* AddPart(gs_profile* profile, size_t rank, const void* part, size_t bytes) {
  return Guard([&] {
    Require(rank > 0, "rank 0 is the one that adds the parts");
    const auto unpack = [&] { return RankRecord::Unpack({static_cast<const char*>(part), bytes}); };
    RankRecord record = WithContext(unpack, "the profile of rank ", rank);
    const std::lock_guard lock(profile->mutex);
    profile->ranks[rank] = std::move(record);
  });
}

gs_status* SaveProfile(gs_profile* profile, gs_text_sink summary) {
  return Guard([&] {
    const std::lock_guard lock(profile->mutex);
    profile->ranks[0] = profile->recorder.Snapshot();
    ReplaceFile(profile->path, {ChromeTrace(profile->ranks)});
    if (summary.write != nullptr) Write(summary, JsonText(Summary(profile->ranks)));
  });
}

}  // namespace

const gs_profiler kProfilerTable = {
    .struct_size = sizeof(gs_profiler),
    .create = CreateProfile,
    .destroy = [](gs_profile* profile) { delete profile; },
    .observer = [](gs_profile* profile) -> const gs_observer* { return profile; },
    .mark = [](gs_profile* profile) { profile->recorder.Mark(); },
    .export_part =
        [](gs_profile* profile, gs_text_sink out) {
          return Guard([&] { Write(out, profile->recorder.Snapshot().Pack()); });
        },
    .add_part = AddPart,
    .save = SaveProfile,
};

}  // namespace gs::profile
