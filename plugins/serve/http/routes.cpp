#include "http/routes.hpp"

#include <algorithm>
#include <optional>

#include "gearshift/io/step_output.hpp"

namespace gs::serve {
namespace {

// What the '*' stands for.
std::optional<std::string_view> MatchPattern(std::string_view pattern, std::string_view path) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == path ? std::optional<std::string_view>("") : std::nullopt;
  }
  const std::string_view tail = pattern.substr(star + 1);
  if (path.size() < pattern.size() || !path.starts_with(pattern.substr(0, star)) ||
      !path.ends_with(tail)) {
    return std::nullopt;
  }
  return path.substr(star, path.size() - star - tail.size());
}

Route RouteOfWrongMethod(const Route& other) {
  const std::string allowed = other.method == "GET" ? "GET, HEAD" : other.method;
  return {.error_form = other.error_form,
          .handler =
              [&other, allowed](const Request& request, const ReplyPtr& reply) {
                Response response = other.error_form(
                    {405, StrCat(request.path, " takes ", other.method, ", not ", request.method)});
                response.headers.emplace_back("Allow", allowed);
                reply->Send(std::move(response));
              },
          .is_quick = true};
}

void RefuseUnknownPath(const Request& request, const ReplyPtr& reply) {
  reply->Refuse({404, StrCat("there is no route ", request.method, ' ', request.path)});
}

}  // namespace

Route Routes::Find(Request& request) const {
  const std::string_view method = request.method == "HEAD" ? "GET" : request.method.c_str();
  const Route* with_other_method = nullptr;
  Route unknown{.error_form = PlainError, .handler = RefuseUnknownPath, .is_quick = true};
  ptrdiff_t most_alike = 1;  // All paths begin with a slash.
  for (const Route& route : routes_) {
    if (const auto subject = MatchPattern(route.pattern, request.path)) {
      request.subject = *subject;
      if (route.method == method) return route;
      if (with_other_method == nullptr) with_other_method = &route;
    }
    const ptrdiff_t alike =
        std::ranges::mismatch(route.pattern, request.path).in1 - route.pattern.begin();
    if (alike > most_alike) {
      most_alike = alike;
      unknown.error_form = route.error_form;
    }
  }
  return with_other_method != nullptr ? RouteOfWrongMethod(*with_other_method) : unknown;
}

Response PlainError(const Refusal& refusal) {
  return JsonResponse({{"error", refusal.what()}}, refusal.status);
}

}  // namespace gs::serve
