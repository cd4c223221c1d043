#include "http/access.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "http/refusal.hpp"

namespace gs::serve {
namespace {

std::string WithoutPort(const std::string& host) {
  return host.substr(0, host.find(':', host.starts_with('[') ? host.find(']') : 0));
}

// Any other name could be a stranger's that has been pointed at this machine.
bool IsLoopbackName(const std::string& name) {
  in_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return name == "localhost" || name == "[::1]";
}

bool IsListed(const std::vector<std::string>& list, std::string_view text) {
  return std::ranges::count(list, text) > 0;
}

// Its time depends on the length of what was given, and on nothing else.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

Headers Access::CheckSite(const Request& request) const {
  const std::string host = Lowercase(request.Header("host"));
  const std::string name = WithoutPort(host);
  if (checks_host && !host.empty() && !IsLoopbackName(name) && !IsListed(hosts, name)) {
    throw Refusal(403,
                  StrCat("the server does not answer to the name '", name, "'; see --allow-host"));
  }

  const std::string origin = Lowercase(request.Header("origin"));
  if (origin.empty()) {
    const std::string_view site = request.Header("sec-fetch-site");
    if (request.method == "POST" && (site == "cross-site" || site == "same-site")) {
      throw Refusal(403, "another site's page may not post here");
    }
    return {};
  }
  if (origin == "http://" + host || origin == "https://" + host) return {};
  if (!IsListed(origins, origin) && !IsListed(origins, "*")) {
    throw Refusal(403,
                  StrCat("pages of '", origin, "' may not call the server; see --allow-origin"));
  }
  return {{"Access-Control-Allow-Origin", origin},
          {"Access-Control-Expose-Headers", "Retry-After, Inference-Header-Content-Length"},
          {"Vary", "Origin"}};
}

void Access::CheckKey(const Request& request) const {
  if (key.empty()) return;
  constexpr std::string_view kScheme = "bearer ";
  std::string_view given = request.Header("authorization");
  if (Lowercase(given.substr(0, kScheme.size())) != kScheme) {
    throw Refusal(401, "send the key as 'Authorization: Bearer KEY'", "invalid_api_key");
  }
  given.remove_prefix(std::min(given.size(), given.find_first_not_of(' ', kScheme.size())));
  if (!IsSameSecret(given, key)) throw Refusal(401, "the key is wrong", "invalid_api_key");
}

bool IsPreflight(const Request& request) {
  return request.method == "OPTIONS" && !request.Header("origin").empty();
}

Headers PreflightHeaders(const Request& request) {
  return {{"Access-Control-Allow-Methods", "GET, POST"},
          {"Access-Control-Allow-Headers",
           std::string(request.Header("access-control-request-headers"))},
          {"Access-Control-Max-Age", "600"}};
}

}  // namespace gs::serve
