// Traffic as text: the record that --record-shapes writes, and the lists that people type or
// export.
//
//   # gearshift shapes 1
//   batch,sequence,count,repeats
//   1,16,950,902
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tuning/traffic.hpp"

namespace gs::model {

// How a record opens. The version follows.
inline constexpr std::string_view kShapeRecordMark = "# gearshift shapes ";

using OnUnknownColumn = std::function<void(const std::string& message)>;

// Adds a record, or any CSV whose header names the open sizes and perhaps a count.
void ReadShapeList(const std::string& path, const OpenAxes& axes, Traffic& traffic,
                   const OnUnknownColumn& complain);

// Adds "batch=1,sequence=16" or "batch=1,sequence=16,count=950".
void ReadShapeText(std::string_view text, const OpenAxes& axes, Traffic& traffic);

std::string ShapeRecordText(const OpenAxes& axes, const Traffic& traffic);

}  // namespace gs::model
