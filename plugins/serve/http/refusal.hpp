// Why a request gets no answer, before an API has put that into its own form.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "gearshift/base.h"

namespace gs::serve {

struct Refusal : std::runtime_error {
  Refusal(int http_status, const std::string& message, std::string code_name = "",
          std::string parameter = "")
      : std::runtime_error(message),
        status(http_status),
        code(std::move(code_name)),
        param(std::move(parameter)) {}

  int status;
  std::string code;   // Such as "model_not_found", or empty.
  std::string param;  // The key of the request that is at fault, or empty.
};

// 400 for the codes of bad input, 503 for CANCELLED and OUT_OF_MEMORY, and 500 for the rest.
Refusal RefusalOf(gs_code code, const std::string& message);

// Only inside a catch block. JSON of the wrong type or without a key is the client's fault too.
Refusal RefusalOfCurrentException();

}  // namespace gs::serve
