// Shell completion, from schemas alone.
#include "command/completion.hpp"

#include <deque>
#include <map>
#include <utility>

#include "command/commands.hpp"
#include "gearshift/cpp/error.hpp"
#include "shell_scripts.hpp"
#include "steps/inner_step.hpp"
#include "steps/step_settings.hpp"

namespace gs::framework {
namespace {

// Words, each with its help.
using Candidates = std::map<std::string, std::string>;

// Follows an unfinished line. Unlike the real reader, it passes over mistakes.
class Completer {
 public:
  explicit Completer(const Host& host) : host_(host) {}

  void Take(const std::string& word) {
    if (std::exchange(awaited_, nullptr) != nullptr) return;
    if (word == "--") {
      flags_ended_ = !ExpectsName();
    } else if (IsFlag(word)) {
      last_flag_ = FindFlag(Split(word, '=')[0]);
      const bool takes_value = last_flag_ != nullptr && last_flag_->type != OptionType::kBoolean;
      if (takes_value && !Contains(word, '=')) awaited_ = last_flag_;
    } else if (ExpectsName()) {
      if (std::exchange(schema_, nullptr) != nullptr) only_steps_ = true;
      name_.push_back(word);
      if (const auto command = FindCommand(host_, name_)) Enter(*command);
    } else if (!TakeVerb(word)) {
      ++positionals_;
    }
  }

  std::string Answer(const std::string& current) const {
    if (awaited_ != nullptr) return Values(awaited_, "", current);
    if (IsFlag(current)) {
      const std::string flag = Split(current, '=')[0];
      return flag == current ? Lines(Flags(), current)
                             : Values(FindFlag(flag), flag + '=', current);
    }
    if (ExpectsName()) return Lines(Names(), current);
    const Option* owner = OwnerOfNextWord();
    return owner != nullptr ? Values(owner, "", current) : Lines(Flags(), current);
  }

 private:
  void Enter(const Command& command) {
    schema_ = &schemas_.emplace_back(Described(host_.catalog(), *command.schema));
    name_.clear();
    if (schema_->default_verb && !Contains(command.name, ' ')) group_ = command.name;
  }

  // A group's name alone is taken for its default step, until a verb follows.
  bool TakeVerb(const std::string& word) {
    const std::string group = std::exchange(group_, "");
    const auto command = group.empty() ? std::nullopt : FindCommand(host_, {group, word});
    if (!command || command->name == group) return false;
    Enter(*command);
    return true;
  }

  bool IsFlag(const std::string& word) const { return !flags_ended_ && word.starts_with('-'); }
  bool ExpectsName() const { return schema_ == nullptr || InnerStepOption(*schema_) != nullptr; }

  std::vector<const Option*> Options() const {
    std::vector<const Option*> options;
    for (const Option& option : CommonOptions()) options.insert(options.end(), &option);
    if (schema_ == nullptr) return options;
    for (const Option& option : schema_->options) {
      if (!option.positional) options.push_back(&option);
    }
    return options;
  }

  const Option* FindFlag(const std::string& flag) const {
    const std::vector<const Option*> options = Options();
    const auto found = std::ranges::find(options, flag, &Option::Flag);
    return found != options.end() ? *found : nullptr;
  }

  const Option* OwnerOfNextWord() const {
    size_t taken = positionals_;
    for (const Option& option : schema_->options) {
      if (option.positional && (option.repeated || taken-- == 0)) return &option;
    }
    return last_flag_ != nullptr && last_flag_->repeated ? last_flag_ : nullptr;
  }

  Candidates Flags() const {
    Candidates flags;
    for (const Option* option : Options()) flags[option->Flag()] = option->help;
    return flags;
  }

  // Groups, or the verbs of the group that was typed.
  Candidates Names() const {
    Candidates names;
    for (const Command& command : ListCommands(host_)) {
      const bool is_step = command.schema->interface == GS_STEP_ID;
      if (!is_step && (only_steps_ || schema_ != nullptr)) continue;
      const Strings words = Split(command.name, ' ');
      const auto [typed, next] = std::ranges::mismatch(name_, words);
      if (typed != name_.end() || next == words.end()) continue;
      names[*next] = next + 1 == words.end() ? command.schema->summary : "";
    }
    return names;
  }

  // `flag` is "--name=" if the value shares its word.
  std::string Values(const Option* option, const std::string& flag,
                     const std::string& current) const {
    if (option == nullptr) return Lines({}, current);
    Candidates values;
    for (const std::string& choice : option->choices) values[flag + choice] = "";
    if (option->refers_to == Referent::kFeature) {
      for (const PluginFile* plugin : host_.catalog().Plugins()) {
        for (const Feature& feature : plugin->manifest.features) {
          values[StrCat(flag, feature.name, '@', feature.version.major)] = feature.summary;
        }
      }
    }
    return option->NamesFile() && values.empty() ? "paths\n" : Lines(values, current);
  }

  // A manifest's text must not forge lines of the answer, or reach the terminal as a command.
  static std::string Lines(const Candidates& candidates, const std::string& current) {
    std::string lines = "words\n";
    for (const auto& [word, help] : candidates) {
      if (word.starts_with(current) && OneLine(word) == word) {
        lines += StrCat(word, '\t', OneLine(help), '\n');
      }
    }
    return lines;
  }

  const Host& host_;
  std::deque<Feature> schemas_;      // Of each command so far. The members below point into them.
  Strings name_;                     // The first words of a command's name.
  std::string group_;                // That of a default step, while a verb may still follow.
  const Feature* schema_ = nullptr;  // Once the name is whole.
  const Option* last_flag_ = nullptr;
  const Option* awaited_ = nullptr;  // The flag whose value comes next.
  size_t positionals_ = 0;
  bool only_steps_ = false;  // Inside another step.
  bool flags_ended_ = false;
};

}  // namespace

std::string CompletionScript(std::string_view shell) {
  if (shell == "zsh") return kZshScript;
  return shell == "fish" ? kFishScript : kBashScript;
}

std::string Complete(const Host& host, const Strings& before, const std::string& current) {
  Completer completer(host);
  for (const std::string& word : before) completer.Take(word);
  return completer.Answer(current);
}

}  // namespace gs::framework
