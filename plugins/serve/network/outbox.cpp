#include "network/outbox.hpp"

#include <utility>

#include "network/wire.hpp"

namespace gs::serve {

ReplyPtr Outbox::Lend(const std::shared_ptr<Outbox>& outbox) {
  return {outbox.get(), [outbox](Reply*) {
            if (!outbox->is_over()) outbox->Refuse({500, "the request was left unanswered"});
          }};
}

void Outbox::Send(Response response) {
  Lock lock(mutex_);
  if (stage_ == Stage::kStreaming) return End(Stage::kCutOff, lock);
  if (is_over()) return;
  Headers& headers = response.headers;
  if (!response.body.empty()) headers.emplace_back("Content-Type", response.content_type);
  headers.emplace_back("Content-Length", std::to_string(response.body.size()));
  AddHead(response.status, std::move(headers));
  if (!terms_.is_head) unsent_ += response.body;
  End(Stage::kEnded, lock);
}

void Outbox::Refuse(const Refusal& refusal) { Send(terms_.error_form(refusal)); }

void Outbox::BeginStream(std::string content_type, Headers headers) {
  const Lock lock(mutex_);
  if (stage_ != Stage::kAwaited) return;
  headers.emplace_back("Content-Type", std::move(content_type));
  if (terms_.knows_chunks) headers.emplace_back("Transfer-Encoding", "chunked");
  AddHead(200, std::move(headers));
  stage_ = Stage::kStreaming;
  Wake();
}

void Outbox::Write(std::string_view piece) {
  Lock lock(mutex_);
  if (stage_ != Stage::kStreaming || piece.empty()) return;
  if (unsent_.size() > kMaxUnsentBytes) return End(Stage::kCutOff, lock);
  if (terms_.knows_chunks) {
    AppendChunk(unsent_, piece);
  } else {
    unsent_ += piece;
  }
  Wake();
}

void Outbox::EndStream() {
  Lock lock(mutex_);
  if (stage_ != Stage::kStreaming) return;
  if (terms_.knows_chunks) AppendChunk(unsent_, "");
  End(Stage::kEnded, lock);
}

void Outbox::OnClientLeft(std::function<void()> call) {
  Lock lock(mutex_);
  if (!has_client_left_) {
    if (stage_ != Stage::kEnded) call.swap(on_client_left_);
    return;
  }
  lock.unlock();
  if (call) call();
}

Outbox::Unsent Outbox::Take() {
  const Lock lock(mutex_);
  has_woken_ = false;
  return {std::exchange(unsent_, {}), stage_, status_, terms_.keeps_alive};
}

void Outbox::EndKeepAlive() {
  const Lock lock(mutex_);
  terms_.keeps_alive = false;
}

void Outbox::Disconnect() {
  Lock lock(mutex_);
  wake_ = nullptr;
  if (stage_ == Stage::kEnded) return;
  stage_ = Stage::kCutOff;
  has_client_left_ = true;
  const std::function<void()> call = std::exchange(on_client_left_, nullptr);
  lock.unlock();
  if (call) call();
}

void Outbox::AddHead(int status, Headers headers) {
  status_ = status;
  headers.insert(headers.end(), terms_.headers.begin(), terms_.headers.end());
  headers.emplace_back("X-Content-Type-Options", "nosniff");
  if (status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) headers.emplace_back("Retry-After", "1");
  if (!terms_.keeps_alive) headers.emplace_back("Connection", "close");
  unsent_ = ResponseHead(status, headers);
}

void Outbox::Wake() {
  if (!std::exchange(has_woken_, true) && wake_) wake_();
}

void Outbox::End(Stage stage, Lock& lock) {
  stage_ = stage;
  has_woken_ = false;  // A connection that is stuck in a write must hear of this too.
  Wake();
  // What it holds may be the last loan of this reply, so it goes after the lock.
  std::function<void()> dropped;
  if (stage == Stage::kEnded) dropped.swap(on_client_left_);
  lock.unlock();
}

}  // namespace gs::serve
