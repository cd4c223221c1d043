// The schema of options, and the one validator behind flags, JSON options and pipelines.
#pragma once

#include <array>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace gs::framework {

enum class OptionType { kString, kPath, kInteger, kNumber, kBoolean, kStep, kBytes };
inline constexpr std::array kOptionTypeNames = {"string",  "path", "integer", "number",
                                                "boolean", "step", "bytes"};

// What the text of one of the host's own options names, for completion.
enum class Referent { kAnything, kFile, kFeature };

// What a step does with the file or folder that an option names.
enum class PathAccess {
  kRead,
  kWrite,   // Replaces it.
  kUpdate,  // Changes it, and itself takes care of what is there.
};
inline constexpr std::array kPathAccessNames = {"read", "write", "update"};

// The runtime option that a step's option stands for.
struct OptionLink {
  bool is_any() const { return name == "*"; }  // Each value is then NAME=VALUE.

  std::string feature;  // Empty if there is none.
  std::string name;
  std::string value = "1";  // What a boolean sets it to.
  std::string joined_by;    // What stands between repeated values.
};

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
  Strings opens_with;     // For a text file that is written: how the step's own outputs begin.
  Strings may_replace;    // The options whose file this one may write over.
  bool or_name = false;   // A path at which nothing lies is a name, and stays as it is.
  bool labelled = false;  // A path may follow LABEL=, which stays before it.
  bool secret = false;    // It is never put on another process's command line.
  OptionLink sets;
  std::string call;  // For a runtime option: the one function of its feature that takes it.

  bool NamesFile() const { return type == OptionType::kPath || refers_to == Referent::kFile; }
  std::string Flag() const;         // --no-fallback
  std::string Placeholder() const;  // MODEL
  std::string Range() const;        // "from 1 to 8", or empty
};

// An option of an earlier release.
struct RetiredOption {
  [[noreturn]] void Refuse(const std::string& as_spelt) const;

  std::string name;
  std::string advice;
  // In a stored pipeline: NAME, which takes its value; NAME=VALUE, if it is true; or nothing.
  std::string becomes;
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

// Throws if a value that suits its option is wrong all the same.
using FurtherCheck = std::function<void(const Option& option, const Value& value)>;

// Returns an object of typed values, with defaults and absolute paths, or throws every mistake.
nlohmann::ordered_json CheckOptions(const std::string& step, const std::vector<Option>& schema,
                                    const Invocation& invocation, const FurtherCheck& further);

// The typed value, if it suits the option.
nlohmann::ordered_json CheckValue(const Option& option, const Value& value);

// The length of the LABEL= that a path of this option begins with, or 0.
size_t LabelLength(const Option& option, std::string_view text);

// The texts of a JSON value or list. JSON has types of its own, and they must be the option's.
Strings TextsOfJson(const Option& option, const nlohmann::ordered_json& json);

Invocation InvocationOfJson(const std::vector<Option>& schema,
                            const nlohmann::ordered_json& object);

}  // namespace gs::framework
