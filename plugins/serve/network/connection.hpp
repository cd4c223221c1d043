// One client's requests, one after the other. All of it runs on the network's thread.
#pragma once

// Boost 1.74 uses std::exchange without it.
#include <utility>
// The rest.
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <optional>
#include <unordered_set>

#include "network/outbox.hpp"
#include "network/server.hpp"
#include "network/wire.hpp"

namespace gs::serve {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;

class Connection;

// What the connections share.
struct Site {
  ServerSettings settings;
  Routes routes;
  asio::thread_pool workers;
  std::unordered_set<std::shared_ptr<Connection>> connections;
  std::function<void()> on_closed;
  size_t body_bytes = 0;  // Of all open requests, and of their unsent replies.
  std::atomic<size_t> open_requests = 0;
  std::optional<Clock::time_point> last_finish;  // Of a request, unless the heap was trimmed since.
  std::atomic<bool> is_draining = false;
};

// A read is always pending, which is how it notices at once that the client has left.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // One that is surplus to the limit serves a health check or refuses a request, and then closes.
  Connection(Site& site, Socket socket, bool is_surplus);

  void Start() { Read(); }

  void CloseIfLate(Clock::time_point now);

  // Ends the request that is open, if any.
  void Interrupt(const Refusal& refusal);

  void Close();

  bool is_surplus() const { return is_surplus_; }

 private:
  void Read();
  void OnRead(size_t bytes);
  void OnEndOfInput();
  void Parse();
  void Screen(const Request& request);
  void Hold(size_t bytes);
  void CountBody(size_t bytes);
  void Dispatch();
  void RefuseUnread(const Refusal& refusal);
  void OpenOutbox(bool keeps_alive);
  void Flush();
  void WriteRest();
  void EndRequest(const Outbox::Unsent& last);
  void ForgetRequest();
  void RestartClock();

  Site& site_;
  Socket socket_;
  bool is_surplus_;
  std::array<char, 16 << 10> buffer_;
  std::string input_;
  bool ignores_input_ = false;
  bool has_input_ended_ = false;
  std::string output_;  // Empty unless a write is under way.
  size_t written_ = 0;
  Clock::time_point deadline_;  // It counts while the client is awaited.

  // The request.
  std::unique_ptr<RequestParser> parser_;
  Route route_;
  Headers cors_;
  bool is_open_ = false;
  size_t body_bytes_ = 0;
  std::shared_ptr<Outbox> outbox_;  // Once the request is read or refused.
};

}  // namespace gs::serve
