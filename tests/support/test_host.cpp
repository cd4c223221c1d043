// Creates and destroys the test host.
#include "support/test_host.hpp"

#include "gearshift/embed.h"

namespace gs::testing {
namespace {

const gs_host* CreateHost(const std::vector<std::string>& extra_folders) {
  std::vector<const char*> folders;
  folders.reserve(extra_folders.size() + 1);
  for (const std::string& folder : extra_folders) folders.push_back(folder.c_str());
  folders.push_back(PLUGIN_FOLDER);
  const gs_host_options options{.struct_size = sizeof(options),
                                .plugin_folders = folders.data(),
                                .plugin_folder_count = folders.size()};
  const gs_host* host = nullptr;
  Check(gs_host_create(&options, &host));
  return host;
}

}  // namespace

TestHost::TestHost(const std::vector<std::string>& extra_folders)
    : Host(CreateHost(extra_folders)) {}

TestHost::~TestHost() { gs_host_destroy(table()); }

}  // namespace gs::testing
