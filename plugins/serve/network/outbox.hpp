// A reply's bytes, on their way from any thread to the network's.
#pragma once

#include <atomic>
#include <mutex>

#include "http/routes.hpp"

namespace gs::serve {

inline constexpr size_t kMaxUnsentBytes = 8 << 20;  // Of a stream.

class Outbox final : public Reply {
 public:
  // What the request has decided about its reply.
  struct Terms {
    ErrorForm error_form;
    Headers headers;
    bool is_head = false;
    bool knows_chunks = true;
    bool keeps_alive = false;
  };

  enum class Stage { kAwaited, kStreaming, kEnded, kCutOff };

  struct Unsent {
    std::string bytes;
    Stage stage;
    int status;
    bool keeps_alive;
  };

  // wake is called when there is news to take, with the lock held, and never after Disconnect.
  Outbox(Terms terms, std::function<void()> wake)
      : terms_(std::move(terms)), wake_(std::move(wake)) {}

  // For a handler. Its last copy refuses a request that has been left unanswered.
  static ReplyPtr Lend(const std::shared_ptr<Outbox>& outbox);

  void Send(Response response) override;
  void Refuse(const Refusal& refusal) override;
  void BeginStream(std::string content_type, Headers headers) override;
  void Write(std::string_view piece) override;
  void EndStream() override;
  bool has_client_left() const override { return has_client_left_; }
  void OnClientLeft(std::function<void()> call) override;

  // The rest is for the connection.
  Unsent Take();
  bool is_over() const { return stage_ >= Stage::kEnded; }
  bool is_cut_off() const { return stage_ == Stage::kCutOff; }
  void EndKeepAlive();
  void Disconnect();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void AddHead(int status, Headers headers);
  void Wake();
  // Unlocks. After kCutOff the connection closes, and calls Disconnect.
  void End(Stage stage, Lock& lock);

  std::mutex mutex_;
  Terms terms_;
  std::function<void()> wake_;
  std::function<void()> on_client_left_;
  std::string unsent_;
  int status_ = 0;
  bool has_woken_ = false;
  std::atomic<Stage> stage_ = Stage::kAwaited;
  std::atomic<bool> has_client_left_ = false;
};

}  // namespace gs::serve
