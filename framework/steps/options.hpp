// A step's option schema, and the one validator behind flags, JSON options and pipelines.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace gs::framework {

enum class OptionType { kString, kPath, kInteger, kNumber, kBoolean, kStep };
inline constexpr std::array kOptionTypeNames = {"string", "path",    "integer",
                                                "number", "boolean", "step"};

// What the text of one of the host's own options names, for completion.
enum class Referent { kAnything, kFile, kFeature };

// What a step does with the file or folder that an option names.
enum class PathAccess {
  kRead,
  kWrite,   // Replaces it.
  kUpdate,  // Changes it, and itself takes care of what is there.
};
inline constexpr std::array kPathAccessNames = {"read", "write", "update"};

struct Option {
  std::string name;
  OptionType type = OptionType::kString;
  std::string help;
  bool positional = false;
  bool required = false;
  bool repeated = false;
  Strings defaults;
  Strings choices;
  std::optional<double> minimum;
  std::optional<double> maximum;
  Referent refers_to = Referent::kAnything;
  PathAccess access = PathAccess::kRead;
  Strings opens_with;   // For a text file that is written: how the step's own outputs begin.
  Strings may_replace;  // The options whose file this one may write over.

  bool NamesFile() const { return type == OptionType::kPath || refers_to == Referent::kFile; }
  std::string Flag() const;         // --no-fallback
  std::string Placeholder() const;  // MODEL
  std::string Range() const;        // "from 1 to 8", or empty
};

// The flags that every command takes, anywhere on the line.
const std::vector<Option>& CommonOptions();

// What a user wrote. Only the schema says whether "010" or "no" is more than text.
struct Value {
  std::string text;
  std::string folder;    // Where a relative path starts; empty is the working folder.
  std::string place;     // FILE:LINE:COLUMN, if it comes from a file.
  bool pending = false;  // It depends on a step that has not run, so it cannot be checked yet.
};

struct Argument {
  std::string name;
  std::string place;
  std::vector<Value> values;
};

// How messages name an option.
enum class Spelling { kKey, kFlag };

struct Invocation {
  std::vector<Argument> arguments;
  Spelling spelling = Spelling::kKey;
  std::string place;  // Where a missing option is reported.
};

// Returns an object of typed values, with defaults and absolute paths, or throws every mistake.
nlohmann::ordered_json CheckOptions(const std::string& step, const std::vector<Option>& schema,
                                    const Invocation& invocation);

// The typed value, if it suits the option.
nlohmann::ordered_json CheckValue(const Option& option, const Value& value);

// The texts of a JSON value or list. JSON has types of its own, and they must be the option's.
Strings TextsOfJson(const Option& option, const nlohmann::ordered_json& json);

Invocation InvocationOfJson(const std::vector<Option>& schema,
                            const nlohmann::ordered_json& object);

}  // namespace gs::framework
