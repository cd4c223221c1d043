// The message with which something is refused.
#pragma once

#include <string>

#include "gearshift/cpp/error.hpp"

namespace gs::model {

// Empty if the body succeeds. Only a gs::Error counts as a refusal.
template <typename Body>
std::string Refusal(const Body& body) {
  try {
    body();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace gs::model
