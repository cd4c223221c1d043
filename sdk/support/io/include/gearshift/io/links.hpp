// Where paths lead, whatever symbolic links lie on the way.
#pragma once

#include <string>

namespace gs {

// An absolute path with no links, also through a link to a file that is yet to be written.
std::string DestinationOf(const std::string& path);

// At any depth. A link lies both where it stands and where it leads.
bool LiesIn(const std::string& path, const std::string& folder);

}  // namespace gs
