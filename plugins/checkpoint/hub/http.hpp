// Requests to the hub, and to wherever it redirects them.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "gearshift/cpp/host.hpp"
#include "hub/environment.hpp"

namespace gs::checkpoint {

struct Reply {
  bool is_success() const { return status >= 200 && status < 300 && failure.empty(); }
  // Empty if it is absent. Names are in lower case.
  std::string Header(const std::string& name) const;

  long status = 0;
  std::map<std::string, std::string> headers;
  std::string failure;    // Why the answer did not arrive, or not all of it.
  bool may_pass = false;  // Whether another try could go better.
};

struct Request {
  std::string url;
  // Without it only the headers are asked for, from the hub itself.
  std::function<void(const Reply& so_far, std::string_view piece)> receive;
  size_t first_byte = 0;
  long limit_seconds = 0;
};

class HttpClient {
 public:
  HttpClient(Host host, const HubEnvironment& environment);

  // One try. Only the endpoint's own host is ever given the token.
  Reply Send(const Request& request);

  // Waits, longer each time, if the reply's failure may pass and has not come too often.
  bool WaitToRetry(const Reply& reply, int failures) const;

 private:
  Reply SendOnce(const Request& request, const std::string& url);

  Host host_;
  const HubEnvironment& environment_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

// For a part of a URL. Slashes stay if it is a path.
std::string Escaped(std::string_view text, bool is_path);

// It ends early, and throws, if the host is cancelled.
void Pause(Host host, std::chrono::milliseconds time);

}  // namespace gs::checkpoint
