// --help, from schemas alone.
#include "command/help.hpp"

#include <utility>

#include "command/words.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

constexpr size_t kHelpWidth = 100;
constexpr size_t kHelpColumn = 28;

// Continues `line` with the words of text; further lines start at `column`.
std::string Wrap(std::string line, size_t column, const std::string& text) {
  std::string wrapped;
  for (const std::string& word : Split(text, ' ')) {
    if (word.empty()) continue;
    if (line.size() > column && line.size() + 1 + word.size() > kHelpWidth) {
      wrapped.append(std::exchange(line, "")) += '\n';
    }
    line.resize(line.size() > column ? line.size() + 1 : column, ' ');
    line += word;
  }
  return StrCat(wrapped, line, '\n');
}

std::string HelpEntry(const std::string& term, const std::string& text) {
  if (term.size() + 4 <= kHelpColumn || text.empty()) return Wrap("  " + term, kHelpColumn, text);
  return StrCat("  ", term, '\n', Wrap("", kHelpColumn, text));
}

std::string HelpSection(const char* title, const std::string& entries) {
  return entries.empty() ? "" : StrCat('\n', title, ":\n", entries);
}

std::string Synopsis(const Option& option) {
  constexpr const char* kValueByType[] = {" TEXT", " PATH", " N", " X", "", "", " BYTES"};
  const char* more = option.repeated ? "..." : "";
  if (option.positional) return option.Placeholder() + more;
  const std::string short_flag = ShortFlag(option);
  return StrCat(short_flag, short_flag.empty() ? "" : ", ", option.Flag(),
                kValueByType[static_cast<size_t>(option.type)], more);
}

std::string Explanation(const Option& option) {
  Strings notes;
  if (option.required && !option.positional) notes.emplace_back("required");
  if (!option.choices.empty()) notes.push_back("one of " + Join(option.choices));
  if (!option.Range().empty()) notes.push_back(option.Range());
  if (!option.defaults.empty()) notes.push_back("default: " + Join(option.defaults));
  if (!option.call.empty()) notes.push_back("only for " + option.call);
  return notes.empty() ? option.help : StrCat(option.help, " (", Join(notes, "; "), ')');
}

std::string OptionEntry(const Option& option) {
  return HelpEntry(Synopsis(option), Explanation(option));
}

std::string CommonSection() {
  return HelpSection("Options of every command", Join(Collect(CommonOptions(), OptionEntry), ""));
}

}  // namespace

std::string OverviewHelp(const std::vector<Command>& commands) {
  const auto entry = [](const Command& c) {
    const std::string name = c.schema->default_verb ? Join(Split(c.name, ' '), " [") + ']' : c.name;
    return HelpEntry(name, c.schema->summary);
  };
  return StrCat("Usage: gearshift COMMAND [OPTIONS]\n       gearshift --version\n",
                HelpSection("Commands", Join(Collect(commands, entry), "")), CommonSection(),
                "\n`gearshift COMMAND --help` describes one command.\n");
}

std::string CommandHelp(const std::string& name, const Feature& schema) {
  std::string usage = "Usage: gearshift " + name;
  std::string required_flags;
  std::string inner_step;
  std::string arguments;
  std::string flags;
  for (const Option& option : schema.options) {
    if (option.type == OptionType::kStep) {
      inner_step = " " + Synopsis(option);
    } else if (option.positional) {
      usage += option.required ? " " + Synopsis(option) : StrCat(" [", Synopsis(option), ']');
    } else if (option.required) {
      required_flags += " " + Synopsis(option);
    }
    (option.positional ? arguments : flags) += OptionEntry(option);
  }
  const auto result_entry = [](const StepResult& key) { return HelpEntry(key.name, key.help); };
  return StrCat(usage, required_flags, " [OPTIONS]", inner_step, "\n\n",
                Wrap("", 0, schema.summary), HelpSection("Arguments", arguments),
                HelpSection("Options", flags), CommonSection(),
                HelpSection("Result keys", Join(Collect(schema.results, result_entry), "")));
}

std::string FeatureHelp(const Feature& feature) {
  std::string text = Wrap("", 0, StrCat(feature.name, ": ", feature.summary));
  for (const Option& option : feature.options) text += HelpEntry(option.name, Explanation(option));
  if (feature.passes_options_to.empty()) return text;
  return StrCat(text, "  It also takes the options of ", Join(feature.passes_options_to), ".\n");
}

}  // namespace gs::framework
