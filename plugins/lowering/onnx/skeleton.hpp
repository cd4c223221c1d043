// What a plugin's model source makes of a path, through gearshift/draft/model_source.h.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/model.h"
#include "onnx/produced_data.hpp"

namespace gs::lowering {

struct Skeleton {
  std::vector<std::byte> onnx;
  std::map<std::string, std::string> files;  // The paths of its external data, by location.
  std::map<std::string, std::shared_ptr<const ByteSource>> produced;  // The rest of that data.
  std::shared_ptr<Provenance> provenance = std::make_shared<Provenance>();
};

// Nothing if no source recognises the model, which is then ONNX. One that fails to load costs a
// warning.
std::optional<Skeleton> ReadSkeleton(Host host, const gs_model_source& source, gs_options options);

}  // namespace gs::lowering
