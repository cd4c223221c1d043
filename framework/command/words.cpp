// Splits a command line into flags and bare words. CLI11 is asked for exactly one value for each
// use of a flag, since in its list modes it takes values in brackets apart.
#include "command/words.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

bool LooksLikeFlag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && (word[1] == '-' || IsName(word.substr(1, 1)));
}

class WordReader {
 public:
  explicit WordReader(const std::vector<Option>& schema) {
    parser_.set_help_flag();
    parser_.allow_extras();
    for (const Option& option : CommonOptions()) Declare(option);
    for (const Option& option : schema) Declare(option);
  }

  std::vector<Word> Read(const Strings& arguments) {
    const auto end_of_flags = std::ranges::find(arguments, "--");
    Parse({arguments.begin(), end_of_flags});
    for (auto word = end_of_flags; word != arguments.end(); ++word) {
      if (word != end_of_flags) words_.push_back({Word::Kind::kBare, *word});
    }
    return words_;
  }

 private:
  void Declare(const Option& option) {
    const std::string flag = option.Flag();
    const std::string names = ShortFlag(option).empty() ? flag : ShortFlag(option) + "," + flag;
    const bool takes_value = option.type != OptionType::kBoolean;
    flags_.push_back(flag);
    if (takes_value) flags_with_value_.push_back(flag);
    CLI::Option* declared = takes_value ? parser_.add_option(names) : parser_.add_flag(names);
    declared->trigger_on_parse()->each([this, name = option.name](const std::string& value) {
      TakeExtras();
      words_.push_back({Word::Kind::kOption, value, name});
    });
  }

  void Parse(const Strings& arguments) {
    Strings reversed;
    for (size_t i = arguments.size(); i-- > 0;) {
      const std::string& word = arguments[i];
      // CLI11 would take the next flag for the value.
      const bool is_last = i + 1 == arguments.size() || Contains(flags_, arguments[i + 1]);
      Require(!is_last || !Contains(flags_with_value_, word), word, " needs a value");
      // And after "--flag=", the next word.
      const std::string stem = word.substr(0, word.size() - 1);
      if (word.ends_with('=') && Contains(flags_with_value_, stem)) {
        reversed.insert(reversed.end(), {"", stem});
      } else {
        reversed.push_back(word);
      }
    }
    parser_.parse(reversed);
    TakeExtras();
  }

  void TakeExtras() {
    const Strings extras = parser_.remaining();
    for (; extras_taken_ < extras.size(); ++extras_taken_) {
      const std::string& word = extras[extras_taken_];
      words_.push_back({LooksLikeFlag(word) ? Word::Kind::kUnknownFlag : Word::Kind::kBare, word});
    }
  }

  CLI::App parser_;
  Strings flags_;
  Strings flags_with_value_;
  std::vector<Word> words_;
  size_t extras_taken_ = 0;
};

}  // namespace

std::string ShortFlag(const Option& option) {
  const bool has_one = option.name == "verbose" || option.name == "quiet" || option.name == "help";
  return has_one ? StrCat('-', option.name[0]) : "";
}

std::vector<Word> ReadWords(const Strings& arguments, const std::vector<Option>& schema) {
  try {
    return WordReader(schema).Read(arguments);
  } catch (const CLI::Error& error) {
    Fail(GS_INVALID_ARGUMENT, error.what());
  }
}

}  // namespace gs::framework
