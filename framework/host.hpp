// The host: a catalog and its loaded plugins, behind the table that plugins and embedders call.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/log.hpp"
#include "registry/instances.hpp"
#include "steps/path_guard.hpp"
#include "steps/step_call.hpp"

namespace gs::framework {

// What a host shares with those that it makes for pipelines.
struct Session {
  Log log;
  std::atomic<bool> cancelled = false;
  // Sees each step's paths before it runs, and throws if the caller is to write over one.
  std::function<void(const PathUses&)> spare_paths;
};

struct HostSettings {
  std::shared_ptr<Session> session;
  Strings given_folders;
  Strings standard_folders;
  std::string executable_path;
  Constraints constraints;
};

// GEARSHIFT_PLUGIN_PATH, and then the plugins installed beside the host library.
Strings StandardFolders(const std::string& library_folder);

class Host : public gs_host {
 public:
  explicit Host(HostSettings settings);
  ~Host() { instances_.DestroyAll(); }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  static const Host& Of(const gs_host* table) { return *static_cast<const Host*>(table); }

  const HostSettings& settings() const { return settings_; }
  Session& session() const { return *settings_.session; }
  const Catalog& catalog() const { return catalog_; }

  gs_feature Acquire(const Provider& provider) const { return instances_.Acquire(provider); }
  void NoteListed(const Provider& provider) const { instances_.NoteListed(provider); }

  // Takes "group.verb" or "group.verb@RANGE". Also throws if what the step needs is missing, or if
  // a pin or the lock cannot be met.
  Provider FindStep(std::string_view step) const;

  // Throws if the step would destroy a file: one of its own, the lock, or one of `others`.
  void CheckPaths(const Feature& step, const Json& options, PathUses others = {}) const;

  // The options have passed CheckOptions.
  void RunStep(const Provider& step, const Json& options, Outcome& outcome) const;

  // Checks a call as it comes through the C interface, and then runs it.
  void RunStep(const char* name, const char* options_json, Outcome& outcome) const;

 private:
  HostSettings settings_;
  Catalog catalog_;
  std::vector<const char*> folder_list_;
  mutable Instances instances_;
};

// The body of a C function that runs work(outcome), and sends the result to a sink.
gs_status* GuardWithResult(gs_text_sink sink, const std::function<void(Outcome&)>& work) noexcept;

}  // namespace gs::framework
