// The variables that Hugging Face's own tools obey.
#pragma once

#include <string>

namespace gs::checkpoint {

struct HubEnvironment {
  std::string endpoint;
  std::string cache;
  std::string token;  // Empty if there is none.
  std::string certificate_file;
  std::string certificate_folder;
  long stall_seconds;
  bool is_offline;
};

HubEnvironment ReadHubEnvironment();

}  // namespace gs::checkpoint
