// Creates and destroys the test host.
#include "support/test_host.hpp"

#include <mutex>
#include <utility>

#include "gearshift/embed.h"

namespace gs::testing {

struct TestHost::Journal {
  const gs_host* CreateHost(const std::vector<std::string>& extra_folders) {
    std::vector<const char*> folders;
    folders.reserve(extra_folders.size() + 1);
    for (const std::string& folder : extra_folders) folders.push_back(folder.c_str());
    folders.push_back(PLUGIN_FOLDER);
    const gs_host_options options{.struct_size = sizeof(options),
                                  .plugin_folders = folders.data(),
                                  .plugin_folder_count = folders.size(),
                                  .flags = GS_HOST_ONLY_GIVEN_FOLDERS,
                                  .log = Append,
                                  .log_context = this};
    const gs_host* host = nullptr;
    Check(gs_host_create(&options, &host));
    return host;
  }

  static void Append(void* context, gs_log_level /*level*/, const char* message) {
    auto& journal = *static_cast<Journal*>(context);
    const std::lock_guard lock(journal.mutex);
    journal.text += StrCat(message, '\n');
  }

  std::mutex mutex;
  std::string text;
};

TestHost::TestHost(const std::vector<std::string>& extra_folders)
    : TestHost(extra_folders, std::make_unique<Journal>()) {}

TestHost::TestHost(const std::vector<std::string>& extra_folders, std::unique_ptr<Journal> journal)
    : Host(journal->CreateHost(extra_folders)), journal_(std::move(journal)) {}

TestHost::~TestHost() { gs_host_destroy(table()); }

std::string TestHost::log() const {
  const std::lock_guard lock(journal_->mutex);
  return journal_->text;
}

}  // namespace gs::testing
