// Tool calls as a model writes them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/io/step_output.hpp"

namespace gs::text {

struct Tool {
  std::string name;
  Json parameters = Json::object();  // A schema.
  bool is_strict = false;
};

struct Call {
  bool operator==(const Call&) const = default;

  std::string name;
  Json arguments = Json::object();
};

// Its defaults are the commonest format, which every model's answer is also read for.
struct CallFormat {
  enum class Kind {
    kObjects,  // <tool_call>{"name": "f", "arguments": {"x": 1}}</tool_call>
    kNamed,    // [TOOL_CALLS]f[ARGS]{"x": 1}
    kTagged    // <function=f><parameter=x>1</parameter></function>
  };

  Kind kind = Kind::kObjects;
  std::string marker = "<tool_call>";  // With which calls begin. Empty if they are bare objects.

  // opening NAME before_arguments ARGUMENTS between NAME before_arguments ARGUMENTS closing
  std::string opening = "<tool_call>\n{\"name\": \"";
  std::string before_arguments = "\", \"arguments\": ";
  std::string between =
      "}\n</tool_call>\n<tool_call>\n{\"name\": \"";  // Empty if there is one call.
  std::string closing = "}\n</tool_call>";

  // For kTagged, the arguments are: before_key KEY before_value VALUE after_value ... call_end
  std::string before_key = {};
  std::string before_value = {};
  std::string after_value = {};
  std::string call_end = {};
};

// The format is not kTagged.
std::string WriteCalls(const CallFormat& format, std::span<const Call> calls);

struct FoundCalls {
  std::vector<Call> calls;
  std::string other_text;  // All of it, if there is no call.
};

// The text starts at a marker. Only whole calls of these tools count. It forgives what small models
// get wrong: the order of keys, white space, and a missing end.
FoundCalls ReadCalls(const CallFormat& format, std::span<const Tool> tools, std::string_view text);

// Nine letters and digits, which is the only form that Mistral's templates take.
std::string CallId(uint64_t number);

}  // namespace gs::text
