#include "network/server.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/usable_cpus.hpp"
#include "network/connection.hpp"
// After connection.hpp, which prepares for Asio.
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace gs::serve {
namespace {

using asio::ip::tcp;

// Connections past the limit, which are there to be told so. Further ones wait to be accepted.
constexpr size_t kMaxSurplus = 64;
constexpr size_t kFilesOfModels = 256;
constexpr auto kLongestSweep = std::chrono::milliseconds(500);
constexpr auto kIdleBeforeTrim = std::chrono::seconds(1);
constexpr auto kTimeForLastReplies = std::chrono::seconds(1);

size_t WorkerCount() { return std::clamp<size_t>(UsableCpus() / 2, 4, 16); }

// The usual soft limit is 1,024 files. Returns how many connections the hard one has room for.
size_t MakeRoomForConnections(size_t wanted) {
  constexpr size_t kOthers = kMaxSurplus + kFilesOfModels;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::clamp<rlim_t>(wanted + kOthers, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(wanted, files.rlim_cur - std::min(kOthers, files.rlim_cur / 2));
}

}  // namespace

Address Address::Of(const std::string& host, uint16_t port) {
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string bare = is_bracketed ? host.substr(1, host.size() - 2) : host;
  boost::system::error_code failure;
  const auto ip = asio::ip::make_address(bare == "localhost" ? "127.0.0.1" : bare, failure);
  Require(!failure, "--host: '", host, "' is not an IP address, such as 127.0.0.1 or 0.0.0.0");
  return {ip.to_string(), port, ip.is_loopback()};
}

std::string Address::Text() const {
  return ip.find(':') == std::string::npos ? StrCat(ip, ':', port) : StrCat('[', ip, "]:", port);
}

class Server::Listener {
 public:
  Listener(ServerSettings settings, Routes routes)
      : site_{.settings = std::move(settings),
              .routes = std::move(routes),
              .workers = asio::thread_pool(WorkerCount()),
              .on_closed = [this] { Accept(); }} {
    site_.settings.max_connections = MakeRoomForConnections(site_.settings.max_connections);
    Listen(site_.settings.address);
    Sweep();
    thread_ = std::thread([this] { Run(); });
  }

  ~Listener() {
    asio::post(context_, [this] { BeginEnd(); });
    thread_.join();
    site_.workers.stop();
    site_.workers.join();
  }

  Site& site() { return site_; }

  void RefuseOpenRequests() {
    asio::post(context_, [this] { InterruptAll(); });
  }

 private:
  void Listen(Address& address) {
    try {
      const tcp::endpoint endpoint(asio::ip::make_address(address.ip), address.port);
      acceptor_.open(endpoint.protocol());
      fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      // Among ranks, the C library's bind holds MPI's ports to the loopback, and would this one
      // too.
      if (syscall(SYS_bind, acceptor_.native_handle(), endpoint.data(), endpoint.size()) != 0) {
        throw boost::system::system_error(errno, boost::system::system_category());
      }
      acceptor_.listen();
      address.port = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      Fail(GS_IO_ERROR, "cannot listen on ", address.Text(), ": ", error.code().message(),
           "; choose another --port or --host");
    }
  }

  void Run() {
    // A request that finds no memory is lost, and its connection times out. The others go on.
    while (OwnedStatus(Guard([this] { context_.run(); }))) {
    }
  }

  void Accept() {
    const size_t limit = site_.settings.max_connections;
    if (is_accepting_ || !acceptor_.is_open() || site_.connections.size() >= limit + kMaxSurplus) {
      return;
    }
    is_accepting_ = true;
    acceptor_.async_accept([this](const boost::system::error_code& failure, Socket socket) {
      is_accepting_ = false;
      if (failure || !acceptor_.is_open()) return;  // Such as no free file: the sweep tries again.
      const auto connection = std::make_shared<Connection>(site_, std::move(socket), IsFull());
      site_.connections.insert(connection);
      connection->Start();
      Accept();
    });
  }

  bool IsFull() const {
    const size_t limit = site_.settings.max_connections;
    if (site_.connections.size() < limit) return false;
    const size_t surplus = std::ranges::count_if(site_.connections, &Connection::is_surplus);
    return site_.connections.size() - surplus >= limit;
  }

  // A copy, since a connection that closes leaves the set.
  std::vector<std::shared_ptr<Connection>> Connections() const {
    return {site_.connections.begin(), site_.connections.end()};
  }

  void Sweep() {
    timer_.expires_after(
        std::min<Clock::duration>(site_.settings.client_timeout / 4, kLongestSweep));
    timer_.async_wait([this](const boost::system::error_code&) {
      if (acceptor_.is_open()) Sweep();
    });
    const Clock::time_point now = Clock::now();
    for (const auto& connection : Connections()) connection->CloseIfLate(now);
    Accept();
    TrimHeapIfIdle(now);
  }

  // Each thread's heap would keep the most that a burst has ever needed of it.
  void TrimHeapIfIdle(Clock::time_point now) {
    if (site_.open_requests > 0 || now - site_.last_finish.value_or(now) < kIdleBeforeTrim) return;
    site_.last_finish.reset();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }

  void InterruptAll() {
    for (const auto& connection : Connections()) {
      connection->Interrupt({503, "the server has stopped"});
    }
  }

  void BeginEnd() {
    site_.is_draining = true;
    acceptor_.close();
    InterruptAll();
    EndOnceReplied(Clock::now() + kTimeForLastReplies);
  }

  // With no socket and no timer left, the thread returns.
  void EndOnceReplied(Clock::time_point deadline) {
    timer_.expires_after(std::chrono::milliseconds(5));
    timer_.async_wait([this, deadline](const boost::system::error_code&) {
      if (site_.open_requests > 0 && Clock::now() < deadline) return EndOnceReplied(deadline);
      for (const auto& connection : Connections()) connection->Close();
    });
  }

  asio::io_context context_{1};
  Site site_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_{context_};
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer_{context_};
  bool is_accepting_ = false;
  std::thread thread_;
};

Server::Server(ServerSettings settings, Routes routes)
    : listener_(std::make_unique<Listener>(std::move(settings), std::move(routes))) {}

Server::~Server() = default;

const Address& Server::address() const { return listener_->site().settings.address; }
void Server::BeginDrain() { listener_->site().is_draining = true; }
void Server::RefuseOpenRequests() { listener_->RefuseOpenRequests(); }
size_t Server::open_requests() const { return listener_->site().open_requests; }

}  // namespace gs::serve
