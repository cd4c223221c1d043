#include "hub/environment.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "gearshift/cpp/numbers.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::checkpoint {
namespace {

std::string Variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// A variable that a service file sets has met no shell.
std::string PathVariable(const char* name, const std::string& otherwise) {
  const std::string path = Variable(name, otherwise);
  return path.starts_with("~/") ? Variable("HOME", "~") + path.substr(1) : path;
}

bool IsSwitchedOn(const char* name) {
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"}, [&](const char* word) {
    return strcasecmp(Variable(name).c_str(), word) == 0;
  });
}

std::string ReadToken(const std::string& home) {
  constexpr size_t kLongest = 16 << 10;
  const std::string path = PathVariable("HF_TOKEN_PATH", home + "/token");
  std::string token = Variable("HF_TOKEN");
  if (token.empty() && IsFile(path)) {
    token = WithContext([&] { return ReadTextFile(path, kLongest); }, path);
  }
  // No line end may reach the header.
  std::erase_if(token, [](unsigned char c) { return c <= ' '; });
  return token;
}

}  // namespace

HubEnvironment ReadHubEnvironment() {
  const std::string home =
      PathVariable("HF_HOME", PathVariable("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  const std::string cache = PathVariable("HF_HUB_CACHE", home + "/hub");
  Require(!cache.starts_with("~/"), "set HF_HOME or HOME, so that the hub's cache has a place");
  const bool is_offline = IsSwitchedOn("HF_HUB_OFFLINE");
  const long stall_seconds = NumberFromText<long>(Variable("HF_HUB_DOWNLOAD_TIMEOUT")).value_or(30);
  return {.endpoint = WithoutTrailingSlashes(Variable("HF_ENDPOINT", "https://huggingface.co")),
          .cache = WithoutTrailingSlashes(std::filesystem::absolute(cache)),
          .token = is_offline ? "" : ReadToken(home),
          .certificate_file = Variable("SSL_CERT_FILE"),
          .certificate_folder = Variable("SSL_CERT_DIR"),
          .stall_seconds = std::clamp(stall_seconds, 1L, 86400L),
          .is_offline = is_offline};
}

}  // namespace gs::checkpoint
