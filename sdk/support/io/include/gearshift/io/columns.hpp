// Rows of text, lined up for a terminal.
#pragma once

#include <string>
#include <vector>

namespace gs {

// Pads each column to its widest cell, on the right unless align_right says otherwise. Rows may
// differ in length, and each ends with a newline.
std::string AlignColumns(const std::vector<std::vector<std::string>>& rows,
                         const std::vector<bool>& align_right = {});

}  // namespace gs
