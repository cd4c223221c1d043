#include "watched_host.hpp"

#include "gearshift/backend.h"

namespace gs::lowering {
namespace {

WatchedHost* watcher = nullptr;
const gs_host* real_host = nullptr;
gs_backend real_backend;

gs_status* InjectedFailure() {
  return watcher->calls_until_failure-- > 0 ? nullptr : gs_status_new(GS_FAILED, "injected");
}

const gs_backend* Watch(const gs_backend& backend) {
  static gs_backend watched;
  watched = real_backend = backend;
  watched.allocate = [](gs_device* device, size_t bytes, void** out) {
    if (gs_status* failure = InjectedFailure()) return failure;
    watcher->live_bytes += bytes;
    ++watcher->allocations;
    return real_backend.allocate(device, bytes, out);
  };
  watched.release = [](gs_device* device, void* handle, size_t bytes) {
    watcher->live_bytes -= bytes;
    real_backend.release(device, handle, bytes);
  };
  watched.upload = [](gs_stream* stream, const void* source, size_t bytes, gs_memory target) {
    if (gs_status* failure = InjectedFailure()) return failure;
    ++watcher->uploads;
    return real_backend.upload(stream, source, bytes, target);
  };
  watched.synchronize = [](gs_stream* stream) {
    gs_status* failure = InjectedFailure();
    return failure != nullptr ? failure : real_backend.synchronize(stream);
  };
  return &watched;
}

}  // namespace

WatchedHost::WatchedHost(const std::vector<std::string>& extra_folders)
    : real_(extra_folders), table_(*real_.table()) {
  watcher = this;
  real_host = real_.table();
  table_.is_cancelled = [](const gs_host*) { return real_host->is_cancelled(real_host); };
  table_.log = [](const gs_host*, gs_log_level level, const char* message) {
    real_host->log(real_host, level, message);
  };
  table_.list_features = [](const gs_host*, const char* id,
                            void (*visit)(void*, const gs_feature_info*), void* context) {
    real_host->list_features(real_host, id, visit, context);
  };
  table_.check_options = [](const gs_host*, const char* owner, gs_options options,
                            void (*visit)(void*, const gs_option*), void* context) {
    return real_host->check_options(real_host, owner, options, visit, context);
  };
  table_.acquire = [](const gs_host*, const char* name, const char* version, const char* id,
                      gs_feature* out) {
    gs_status* status = real_host->acquire(real_host, name, version, id, out);
    if (status == nullptr && name == std::string_view("backend.cpu")) {
      out->table = Watch(*static_cast<const gs_backend*>(out->table));
    }
    return status;
  };
}

}  // namespace gs::lowering
