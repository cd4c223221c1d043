#include "step/server_settings.hpp"

#include <algorithm>
#include <cstdlib>

#include "gearshift/io/files.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxKeyBytes = 4096;

// No message quotes it.
std::string CheckedKey(const std::string& text, const std::string& source) {
  constexpr const char* kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  Require(first != std::string::npos, source, ": the key is empty");
  std::string key = text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
  Require(key.size() <= kMaxKeyBytes &&
              std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }),
          source, ": a key is one word of at most ", kMaxKeyBytes, " ASCII characters");
  return key;
}

std::string ReadKey(const StepCall& call) {
  const bool chosen[] = {call.Has("api_key"), call.Has("api_key_file"), call.Flag("no_api_key")};
  Require(std::ranges::count(chosen, true) <= 1,
          "give only one of --api-key, --api-key-file and --no-api-key");
  if (call.Has("api_key")) return CheckedKey(call.Text("api_key"), "--api-key");
  if (const std::string path = call.Text("api_key_file"); !path.empty()) {
    return CheckedKey(ReadTextFile(path, 4 * kMaxKeyBytes), path);
  }
  // One that is set but empty is a secret that has failed to arrive.
  const char* inherited = std::getenv(kKeyVariable);
  return inherited == nullptr || call.Flag("no_api_key") ? "" : CheckedKey(inherited, kKeyVariable);
}

std::string CheckedOrigin(const std::string& text) {
  std::string origin = Lowercase(WithoutTrailingSlashes(text));
  const size_t scheme = origin.find("://");
  Require(origin == "*" || (scheme != std::string::npos &&
                            origin.find_first_of("/*, ", scheme + 3) == std::string::npos),
          "--allow-origin: '", text, "' is not an origin, such as https://app.example:8443, or *");
  return origin;
}

std::string CheckedHostName(const std::string& text) {
  Require(!text.empty() && text.find_first_of("/*, ") == std::string::npos &&
              (text.ends_with(']') || text.find(':') == std::string::npos),
          "--allow-host: '", text, "' is not a name without a port, such as models.example");
  return Lowercase(text);
}

}  // namespace

ServerSettings ReadServerSettings(const StepCall& call) {
  ServerSettings settings{
      .address = Address::Of(call.Text("host"), static_cast<uint16_t>(call.Integer("port"))),
      .access = {.key = ReadKey(call)},
      .max_body = static_cast<size_t>(call.Integer("max_body")),
      .max_connections = static_cast<size_t>(call.Integer("max_connections")),
      .client_timeout = SecondsOption(call, "client_timeout")};
  Access& access = settings.access;
  Require(settings.address.is_loopback || !access.key.empty() || call.Flag("no_api_key"),
          "other machines can reach ", settings.address.ip, ", so give a key in ", kKeyVariable,
          ", --api-key-file or --api-key, or say --no-api-key");
  std::ranges::transform(call.Texts("allow_origin"), back_inserter(access.origins), CheckedOrigin);
  std::ranges::transform(call.Texts("allow_host"), back_inserter(access.hosts), CheckedHostName);
  access.checks_host = settings.address.is_loopback || !access.hosts.empty();
  return settings;
}

Clock::duration SecondsOption(const StepCall& call, const char* option) {
  return duration_cast<Clock::duration>(std::chrono::duration<double>(call.Number(option)));
}

}  // namespace gs::serve
