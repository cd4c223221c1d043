// Which function answers which request.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "http/reply.hpp"

namespace gs::serve {

// An API's form of an error. The server adds Retry-After to a 429 and a 503.
using ErrorForm = std::function<Response(const Refusal&)>;

// It may keep the reply, and finish it later. What it throws is refused in the route's error form.
using Handler = std::function<void(Request& request, const ReplyPtr& reply)>;

struct Route {
  std::string method;   // GET, which also takes HEAD, or POST.
  std::string pattern;  // A path. One '*' stands for any text but an empty one, slashes included.
  ErrorForm error_form;
  Handler handler;
  // It runs on the network's thread, and so is answered however busy the workers are.
  bool is_quick = false;
  bool is_open = false;  // It needs no key.
};

// Filled before the server listens. The first route that fits a request gets it.
class Routes {
 public:
  void Add(Route route) { routes_.push_back(std::move(route)); }

  // Sets the request's subject. If nothing fits, it is a route that refuses with 404 or 405, in the
  // form of the route whose pattern begins most like the path.
  Route Find(Request& request) const;

 private:
  std::vector<Route> routes_;
};

// {"error": "text"}
Response PlainError(const Refusal& refusal);

}  // namespace gs::serve
