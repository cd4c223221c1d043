// For a plugin that is handed a gs_model_source, and so owes the caller one call of its release.
#pragma once

#include <memory>
#include <utility>

#include "gearshift/cpp/structs.hpp"
#include "gearshift/model.h"

namespace gs {

struct TakenSource {
  gs_model_source source{};     // Without its release. Members unknown to the caller are zero.
  std::shared_ptr<void> lease;  // Its last copy calls release.
};

inline TakenSource TakeSource(const gs_model_source* given) {
  TakenSource taken{.source = ReadStruct(given)};
  if (const auto release = std::exchange(taken.source.release, nullptr)) {
    taken.lease = {taken.source.release_context, release};
  }
  return taken;
}

}  // namespace gs
