// Replies that other threads write, to clients that read them, stall or leave.
#include "network/server.hpp"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <future>
#include <thread>

namespace gs::serve {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class Client {
 public:
  Client(const Server& server, const std::string& version) {
    const sockaddr_in address{AF_INET, htons(server.address().port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    const std::string request = "GET /it HTTP/" + version + "\r\nConnection: close\r\n\r\n";
    EXPECT_EQ(write(socket_, request.data(), request.size()), std::ssize(request));
  }
  Client(const Client&) = delete;
  ~Client() { close(socket_); }

  std::string ReadAll() const {
    std::string all;
    std::array<char, 4096> buffer{};
    for (ssize_t bytes = 0; (bytes = read(socket_, buffer.data(), buffer.size())) > 0;) {
      all.append(buffer.data(), bytes);
    }
    return all;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

class Replies : public testing::Test {
 protected:
  Replies() {
    Routes routes;
    routes.Add({"GET", "/it", PlainError, [this](Request&, const ReplyPtr& reply) {
                  const std::scoped_lock lock(mutex_);
                  handed_ = reply;
                  has_reply_.notify_one();
                }});
    server = std::make_unique<Server>(ServerSettings{.address = Address::Of("localhost", 0),
                                                     .max_body = 1,
                                                     .max_connections = 100,
                                                     .client_timeout = std::chrono::hours(1),
                                                     .on_reply = [](const Route&, int) {}},
                                      std::move(routes));
  }

  void TearDown() override { server.reset(); }

  // The test then holds the only loan of the reply, once the handler has returned.
  std::pair<std::unique_ptr<Client>, ReplyPtr> Connect(const std::string& version = "1.1") {
    auto client = std::make_unique<Client>(*server, version);
    std::unique_lock lock(mutex_);
    has_reply_.wait(lock, [&] { return handed_ != nullptr; });
    return {std::move(client), std::move(handed_)};
  }

  std::unique_ptr<Server> server;

 private:
  ReplyPtr handed_;
  std::mutex mutex_;
  std::condition_variable has_reply_;
};

void Stream(Reply& reply, int pieces) {
  reply.BeginStream("text/plain", {});
  for (int piece = 0; piece < pieces; ++piece) reply.Write(std::to_string(piece % 10));
  reply.EndStream();
}

TEST_F(Replies, AStreamComesInChunksOrForAnOldClientAsItIs) {
  const auto [client, reply] = Connect();
  const auto [old_client, old_reply] = Connect("1.0");
  Stream(*reply, 2);
  Stream(*old_reply, 2);
  EXPECT_THAT(client->ReadAll(), EndsWith("\r\n\r\n1\r\n0\r\n1\r\n1\r\n0\r\n\r\n"));
  EXPECT_THAT(old_client->ReadAll(), EndsWith("\r\n\r\n01"));
}

TEST_F(Replies, AReaderThatStallsIsDroppedAndHoldsNobodyUp) {
  const auto [stalled, reply] = Connect();
  std::promise<void> left;
  reply->OnClientLeft([&] { left.set_value(); });
  reply->BeginStream("text/plain", {});
  const std::string piece(1 << 20, 'x');
  for (int count = 0; count < 64; ++count) reply->Write(piece);
  left.get_future().wait();
  EXPECT_TRUE(reply->has_client_left());

  const auto [other, other_reply] = Connect();
  other_reply->Send({.body = "fine"});
  EXPECT_THAT(other->ReadAll(), EndsWith("fine"));
}

TEST_F(Replies, OneThatIsDroppedDoesNotLookLikeSuccess) {
  auto [client, reply] = Connect();
  auto [streamed_client, streamed_reply] = Connect();
  streamed_reply->BeginStream("text/plain", {});
  reply = streamed_reply = nullptr;
  EXPECT_THAT(client->ReadAll(), StartsWith("HTTP/1.1 500"));
  EXPECT_THAT(streamed_client->ReadAll(), Not(EndsWith("0\r\n\r\n")));
}

TEST_F(Replies, TheyMayRaceWithClientsThatLeaveAndOutliveTheServer) {
  std::vector<std::jthread> writers;
  std::vector<std::unique_ptr<Client>> staying;
  for (int turn = 0; turn < 20; ++turn) {
    auto [client, reply] = Connect("1.0");
    writers.emplace_back([own = reply] { Stream(*own, 1000); });
    if (turn % 2 == 0) staying.push_back(std::move(client));
  }
  std::string digits;
  for (int count = 0; count < 100; ++count) digits += "0123456789";
  for (const auto& client : staying) EXPECT_THAT(client->ReadAll(), EndsWith("\n" + digits));

  const auto [last, last_reply] = Connect();
  server.reset();
  last_reply->Send({.body = "late"});
  EXPECT_THAT(last->ReadAll(), HasSubstr("the server has stopped"));
}

}  // namespace
}  // namespace gs::serve
