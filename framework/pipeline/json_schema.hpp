// A JSON Schema of pipeline files, from which editors complete and check them.
#pragma once

#include "base/json.hpp"
#include "registry/catalog.hpp"

namespace gs::framework {

// Draft 7, with every step of the catalog. It cannot follow references, so `run --check` sees more.
Json PipelineSchema(const Catalog& catalog);

}  // namespace gs::framework
