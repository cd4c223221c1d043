// All that libgearshift exports.
#include "gearshift/embed.h"

#include <dlfcn.h>

#include <span>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/structs.hpp"
#include "gearshift/io/files.hpp"
#include "host.hpp"
#include "pipeline/pipeline.hpp"
#include "steps/live_text.hpp"
#include "steps/table.hpp"

namespace gs::framework {
namespace {

std::string LibraryFolder() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&LibraryFolder), &library) == 0) {
    Fail(GS_INTERNAL, "cannot find the file of libgearshift");
  }
  return FolderOf(CanonicalPath(library.dli_fname));
}

Strings CopyStrings(const char* const* strings, size_t count, const char* field) {
  Require(strings != nullptr || count == 0, field, " is NULL");
  return Collect(std::span(strings, count), [field](const char* text) {
    Require(text != nullptr, field, " holds NULL");
    return text;
  });
}

HostSettings SettingsOf(const gs_host_options& options) {
  const std::string library_folder = LibraryFolder();
  HostSettings settings{.session = std::make_shared<Session>(),
                        .executable_path = ResolvePath("../bin/gearshift", library_folder)};
  settings.session->log.SetVerbosity(options.verbosity);
  settings.session->log.Redirect(options.log, options.log_context);
  settings.given_folders =
      CopyStrings(options.plugin_folders, options.plugin_folder_count, "plugin_folders");
  for (const std::string& pin : CopyStrings(options.pins, options.pin_count, "pins")) {
    settings.constraints.Pin(pin);
  }
  if (options.lock_path != nullptr) settings.constraints.lock = Lock::Read(options.lock_path);
  if ((options.flags & GS_HOST_ONLY_GIVEN_FOLDERS) == 0) {
    settings.standard_folders = StandardFolders(library_folder);
  }
  return settings;
}

// Runs work, which fills in outcome, and sends the sink what the command would print of it.
void StreamTo(gs_text_sink sink, Outcome& outcome, const std::function<void()>& work) {
  if (sink.write == nullptr) return work();
  const auto send = [sink](const std::string& text) {
    if (!text.empty()) sink.write(sink.context, text.data(), text.size());
    return true;
  };
  const auto live = std::make_shared<LiveText>();
  outcome.stream = [send, live](std::string_view piece) { return send(live->Take(piece)); };
  OwnedStatus failure(Guard(work));
  send(live->Rest(Present(outcome)));
  Check(failure.release());
}

}  // namespace
}  // namespace gs::framework

using gs::Guard;
using gs::Require;
using namespace gs::framework;

gs_status* gs_host_create(const gs_host_options* options, const gs_host** out) {
  return Guard([&] {
    Require(out != nullptr, "gs_host_create needs a place for the host");
    const gs_host_options known = options != nullptr ? gs::ReadStruct(options) : gs_host_options{};
    *out = new Host(SettingsOf(known));
  });
}

void gs_host_destroy(const gs_host* host) { delete static_cast<const Host*>(host); }

gs_status* gs_host_run_step(const gs_host* host, const char* step, const char* options_json,
                            gs_text_sink stream, gs_text_sink result) {
  return GuardWithResult(result, [&](Outcome& outcome) {
    Require(host != nullptr, "gs_host_run_step was given NULL");
    StreamTo(stream, outcome, [&] { Host::Of(host).RunStep(step, options_json, outcome); });
  });
}

gs_status* gs_host_run_pipeline(const gs_host* host, const gs_pipeline_request* request,
                                gs_text_sink result) {
  return GuardWithResult(result, [&](Outcome& outcome) {
    Require(host != nullptr, "gs_host_run_pipeline was given NULL");
    const gs_pipeline_request known = gs::ReadStruct(request);
    const Strings assignments =
        CopyStrings(known.assignments, known.assignment_count, "assignments");
    const bool check_only = (known.flags & GS_PIPELINE_CHECK_ONLY) != 0;
    StreamTo(known.stream, outcome,
             [&] { RunPipeline(Host::Of(host), {known.path, assignments, check_only}, outcome); });
  });
}

void gs_host_set_cancelled(const gs_host* host, int32_t cancelled) {
  Host::Of(host).session().cancelled = cancelled != 0;
}
