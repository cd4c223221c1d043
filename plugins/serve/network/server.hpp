// The listener, its connections, and the threads that call the routes.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "http/access.hpp"
#include "http/routes.hpp"

namespace gs::serve {

struct Address {
  // Throws unless the host is an IP address, or localhost.
  static Address Of(const std::string& host, uint16_t port);

  // 127.0.0.1:8000, or [::1]:8000.
  std::string Text() const;

  std::string ip;
  uint16_t port = 0;
  bool is_loopback = false;
};

struct ServerSettings {
  Address address;
  Access access;
  size_t max_body = 0;
  size_t max_connections = 0;
  Clock::duration client_timeout{};
  // Hears of each reply, on the network's thread. An unknown route has an empty pattern.
  std::function<void(const Route&, int status)> on_reply;
};

class Server {
 public:
  // Listens, or throws.
  Server(ServerSettings settings, Routes routes);

  // Refuses the open requests with 503, and gives their clients a moment to read that. No handler
  // runs after it.
  ~Server();

  // With the port that it got.
  const Address& address() const;

  // From now on only the quick routes are served, and no connection is kept alive.
  void BeginDrain();

  // Refuses the open requests with 503 now, whatever their models are doing.
  void RefuseOpenRequests();

  // Those whose head has come and whose reply has not left, but for the quick ones.
  size_t open_requests() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace gs::serve
