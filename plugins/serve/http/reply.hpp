// The way back to a client.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "http/refusal.hpp"
#include "http/request.hpp"

namespace gs::serve {

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  Headers headers;
};

Response JsonResponse(const nlohmann::ordered_json& body, int status = 200);

// Any thread may call these, and none waits for the client. A reply is either sent whole, or begun,
// written and ended. Calls after its end do nothing. If the last pointer to it goes before then,
// the client gets a 500, or a stream that is cut off.
class Reply {
 public:
  virtual ~Reply() = default;

  virtual void Send(Response response) = 0;

  // In the error form of the route. A stream that has begun is cut off.
  virtual void Refuse(const Refusal& refusal) = 0;

  // A 200 in chunks.
  virtual void BeginStream(std::string content_type, Headers headers) = 0;
  // A client that falls too far behind is disconnected, and so has left.
  virtual void Write(std::string_view piece) = 0;
  virtual void EndStream() = 0;

  virtual bool has_client_left() const = 0;

  // Replaces the function that is called, once, if the client leaves before the reply's end: on the
  // network's thread, which it must not hold up, or at once if it has left. It is dropped at the
  // end, so it may hold the reply.
  virtual void OnClientLeft(std::function<void()> call) = 0;
};

using ReplyPtr = std::shared_ptr<Reply>;

}  // namespace gs::serve
