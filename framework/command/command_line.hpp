// What a command line means. It is read twice: first for the plugin folders and the command's
// name, and then, with that command's schema, for its options.
#pragma once

#include <string>
#include <vector>

#include "command/words.hpp"

namespace gs::framework {

class CommandLine {
 public:
  CommandLine(const Strings& arguments, const std::vector<Option>& schema,
              std::vector<RetiredOption> retired = {});

  Strings ValuesOf(std::string_view option) const;
  bool IsSet(const char* boolean_option) const;
  int Verbosity() const { return IsSet("quiet") ? -1 : static_cast<int>(IsSet("verbose")); }

  // The bare words before any unknown flag. The command's name is at their start.
  Strings LeadingWords() const;

  void RefuseUnknownFlags() const;

  // The schema's options. The first name_length bare words are the command's name.
  Invocation ToInvocation(size_t name_length) const;

 private:
  std::vector<Option> schema_;
  std::vector<RetiredOption> retired_;
  std::vector<Word> words_;
};

}  // namespace gs::framework
