#include "http/reply.hpp"

#include "gearshift/io/step_output.hpp"

namespace gs::serve {

Response JsonResponse(const Json& body, int status) {
  return {.status = status, .body = JsonText(body)};
}

}  // namespace gs::serve
