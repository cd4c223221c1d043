#include "network/connection.hpp"

#include <boost/asio/post.hpp>
#include <tuple>

#include "gearshift/cpp/error.hpp"

namespace gs::serve {
namespace {

using Failure = boost::system::error_code;

// A body that comes slower than this uses its time up, however steadily it trickles.
constexpr auto kTimeForByte = std::chrono::microseconds(250);
constexpr auto kTimeOfSurplus = std::chrono::seconds(2);
constexpr size_t kMaxPipelinedBytes = 1 << 20;

size_t MaxBytesOfAllBodies(size_t max_body) {
  constexpr size_t kLeast = size_t{1} << 30;
  return std::max(kLeast, std::min(max_body, SIZE_MAX / 4) * 4);
}

void CallHandler(const Handler& handler, Request& request, const ReplyPtr& reply) {
  try {
    if (!reply->has_client_left()) handler(request, reply);
  } catch (...) {
    reply->Refuse(RefusalOfCurrentException());
  }
}

void AnswerPreflight(const Request& request, const ReplyPtr& reply) {
  reply->Send({.headers = PreflightHeaders(request)});
}

}  // namespace

Connection::Connection(Site& site, Socket socket, bool is_surplus)
    : site_(site), socket_(std::move(socket)), is_surplus_(is_surplus) {
  Failure ignored;
  std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  RestartClock();
}

void Connection::RestartClock() {
  Clock::duration time = site_.settings.client_timeout;
  if (is_surplus_) time = std::min<Clock::duration>(time, kTimeOfSurplus);
  deadline_ = Clock::now() + time;
}

void Connection::Read() {
  socket_.async_read_some(asio::buffer(buffer_),
                          [self = shared_from_this()](const Failure& failure, size_t bytes) {
                            if (!self->socket_.is_open()) return;
                            failure ? self->OnEndOfInput() : self->OnRead(bytes);
                          });
}

void Connection::OnRead(size_t bytes) {
  if (!ignores_input_) input_.append(buffer_.data(), bytes);
  Read();
  if (ignores_input_) return;
  if (!outbox_) return Parse();
  if (input_.size() > kMaxPipelinedBytes) {
    ignores_input_ = true;  // The client sends those again, on another connection.
    outbox_->EndKeepAlive();
  }
}

void Connection::OnEndOfInput() {
  has_input_ended_ = true;
  if (!outbox_ || !outbox_->is_over()) Close();
}

void Connection::Parse() {
  if (input_.empty()) return;
  if (!parser_) {
    parser_ = std::make_unique<RequestParser>(site_.settings.max_body);
    RestartClock();
  }
  RequestParser& parser = *parser_;
  try {
    if (!parser.has_head()) {
      parser.Take(input_);
      if (!parser.has_head()) return;
      Screen(parser.request());
    }
    if (!parser.is_done() && !input_.empty()) parser.Take(input_);
    CountBody(parser.request().body.size() - body_bytes_);
  } catch (...) {
    return RefuseUnread(RefusalOfCurrentException());
  }
  if (parser.is_done()) Dispatch();
}

void Connection::Screen(const Request& request) {
  const Access& access = site_.settings.access;
  route_ = site_.routes.Find(parser_->request());
  cors_ = access.CheckSite(request);
  if (IsPreflight(request)) {
    route_ = {.error_form = route_.error_form,
              .handler = AnswerPreflight,
              .is_quick = true,
              .is_open = true};
  }
  if (!route_.is_open) access.CheckKey(request);
  // Or a stranger could fill the memory that is meant for requests.
  if (route_.is_open && !parser_->is_done()) throw Refusal(400, "this request takes no body");
  if (is_surplus_ && !route_.is_open) {
    throw Refusal(503, StrCat("the server has ", site_.settings.max_connections,
                              " connections, which is all that it takes"));
  }

  if (!route_.is_quick) {
    // Counted first, so that a drain either sees this request or is seen by it.
    ++site_.open_requests;
    if (site_.is_draining) {
      --site_.open_requests;
      throw Refusal(503, "the server is shutting down");
    }
    is_open_ = true;
  }

  RestartClock();
  if (!parser_->is_done() && Lowercase(request.Header("expect")) == "100-continue") {
    output_ = ResponseHead(100, {});
    WriteRest();
  }
}

void Connection::Hold(size_t bytes) {
  body_bytes_ += bytes;
  site_.body_bytes += bytes;
}

void Connection::CountBody(size_t bytes) {
  Hold(bytes);
  if (bytes > 0 && site_.body_bytes > MaxBytesOfAllBodies(site_.settings.max_body)) {
    throw Refusal(503, "the open requests and their replies are all that the server holds");
  }
  const Clock::time_point earned = deadline_ + kTimeForByte * static_cast<int64_t>(bytes);
  RestartClock();
  deadline_ = std::min(deadline_, earned);
}

void Connection::Dispatch() {
  OpenOutbox(parser_->keeps_alive() && !is_surplus_ && !site_.is_draining);
  Request request = std::move(parser_->request());
  request.arrival = Clock::now();
  if (route_.is_quick) return CallHandler(route_.handler, request, Outbox::Lend(outbox_));
  asio::post(site_.workers,
             [handler = route_.handler, own = std::move(request),
              reply = Outbox::Lend(outbox_)]() mutable { CallHandler(handler, own, reply); });
}

// What follows on the wire cannot be told from a next request, so there is none.
void Connection::RefuseUnread(const Refusal& refusal) {
  if (!route_.error_form) route_ = site_.routes.Find(parser_->request());
  ignores_input_ = true;
  OpenOutbox(false);
  outbox_->Refuse(refusal);
}

void Connection::OpenOutbox(bool keeps_alive) {
  outbox_ = std::make_shared<Outbox>(Outbox::Terms{.error_form = route_.error_form,
                                                   .headers = cors_,
                                                   .is_head = parser_->request().method == "HEAD",
                                                   .knows_chunks = parser_->knows_chunks(),
                                                   .keeps_alive = keeps_alive},
                                     [executor = socket_.get_executor(), weak = weak_from_this()] {
                                       asio::post(executor, [weak] {
                                         if (const auto self = weak.lock()) self->Flush();
                                       });
                                     });
}

void Connection::Flush() {
  if (!outbox_) return;
  if (outbox_->is_cut_off()) return Close();
  if (!output_.empty()) return;
  if (site_.is_draining) outbox_->EndKeepAlive();
  Outbox::Unsent unsent = outbox_->Take();
  if (!unsent.bytes.empty()) {
    output_ = std::move(unsent.bytes);
    if (unsent.stage == Outbox::Stage::kEnded) Hold(output_.size());
    WriteRest();
  } else if (unsent.stage == Outbox::Stage::kEnded) {
    EndRequest(unsent);
  }
}

void Connection::WriteRest() {
  RestartClock();
  socket_.async_write_some(asio::buffer(output_) + written_,
                           [self = shared_from_this()](const Failure& failure, size_t bytes) {
                             if (failure) return self->Close();
                             self->written_ += bytes;
                             if (self->written_ < self->output_.size()) return self->WriteRest();
                             std::string().swap(self->output_);
                             self->written_ = 0;
                             self->Flush();
                           });
}

void Connection::EndRequest(const Outbox::Unsent& last) {
  site_.settings.on_reply(route_, last.status);
  ForgetRequest();
  RestartClock();
  if (has_input_ended_) return Close();
  if (last.keeps_alive) return Parse();
  // Closing while the client still sends would reset the connection, and lose it the reply.
  Failure ignored;
  std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
  ignores_input_ = true;
}

void Connection::ForgetRequest() {
  if (outbox_) std::exchange(outbox_, nullptr)->Disconnect();
  parser_.reset();
  route_ = {};
  cors_.clear();
  site_.body_bytes -= std::exchange(body_bytes_, 0);
  if (!std::exchange(is_open_, false)) return;
  --site_.open_requests;
  site_.last_finish = Clock::now();
}

void Connection::CloseIfLate(Clock::time_point now) {
  const bool awaits_server = outbox_ && output_.empty();
  if (awaits_server || now < deadline_) return;
  if (outbox_ || !parser_) return Close();
  RefuseUnread({408, "the request took too long to arrive"});
}

void Connection::Interrupt(const Refusal& refusal) {
  if (outbox_) return outbox_->Refuse(refusal);
  if (parser_) RefuseUnread(refusal);
}

void Connection::Close() {
  if (!socket_.is_open()) return;
  const auto self = shared_from_this();
  Failure ignored;
  std::ignore = socket_.close(ignored);
  ForgetRequest();
  site_.connections.erase(self);
  site_.on_closed();
}

}  // namespace gs::serve
