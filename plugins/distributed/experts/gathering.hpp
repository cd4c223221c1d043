// Typed all-gathers, and the ones by which ranks accept or refuse a job together.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/collectives.hpp"

namespace gs::distributed {

template <typename T>
std::span<const T> PartAs(gs_bytes part) {
  return {static_cast<const T*>(part.data), part.size / sizeof(T)};
}

// Each rank's text.
std::vector<std::string> GatherTexts(gs::Communicator& ranks, std::string_view text);

// If any rank brings a failure, every rank throws the first one.
void FailTogether(gs::Communicator& ranks, const gs_status* failure);

// Unless all ranks bring the same value, every rank throws config_mismatch. The message tells
// each side's source beside its value, if there is one.
void RequireAgreement(gs::Communicator& ranks, std::string_view subject, std::string_view value,
                      std::string_view source = {});

}  // namespace gs::distributed
