// Who may call the server: the key, and what keeps other sites' pages out.
#pragma once

#include <string>
#include <vector>

#include "http/request.hpp"

namespace gs::serve {

struct Access {
  // Throws 403 for a foreign Host or Origin. Returns the CORS headers of the reply.
  Headers CheckSite(const Request& request) const;

  // Throws 401.
  void CheckKey(const Request& request) const;

  std::string key;                   // Empty if none is wanted.
  std::vector<std::string> origins;  // In lower case, as are the hosts.
  std::vector<std::string> hosts;
  bool checks_host = true;
};

// A browser's question whether another site's page may send a request. It carries no key.
bool IsPreflight(const Request& request);
Headers PreflightHeaders(const Request& request);

}  // namespace gs::serve
