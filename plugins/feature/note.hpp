// A log message that is held back until it is known to be news.
#pragma once

#include <string>
#include <vector>

#include "gearshift/host.h"

namespace gs::feature {

struct Note {
  gs_log_level level;
  std::string text;
  bool operator==(const Note&) const = default;
};
using Notes = std::vector<Note>;

}  // namespace gs::feature
