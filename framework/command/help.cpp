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
  constexpr const char* kValueByType[] = {" TEXT", " PATH", " N", " X", "", ""};
  const char* more = option.repeated ? "..." : "";
  if (option.positional) return option.Placeholder() + more;
  const std::string short_flag = ShortFlag(option);
  return StrCat(short_flag, short_flag.empty() ? "" : ", ", option.Flag(),
                kValueByType[static_cast<size_t>(option.type)], more);
}

std::string OptionEntry(const Option& option) {
  Strings notes;
  if (option.required && !option.positional) notes.emplace_back("required");
  if (!option.choices.empty()) notes.push_back("one of " + Join(option.choices));
  if (!option.Range().empty()) notes.push_back(option.Range());
  if (!option.defaults.empty()) notes.push_back("default: " + Join(option.defaults));
  return HelpEntry(Synopsis(option),
                   notes.empty() ? option.help : StrCat(option.help, " (", Join(notes, "; "), ')'));
}

std::string CommonSection() {
  return HelpSection("Options of every command", Join(Collect(CommonOptions(), OptionEntry), ""));
}

}  // namespace

std::string OverviewHelp(const std::vector<Command>& commands) {
  const auto entry = [](const Command& c) { return HelpEntry(c.name, c.schema->summary); };
  return StrCat("Usage: gearshift COMMAND [OPTIONS]\n       gearshift --version\n",
                HelpSection("Commands", Join(Collect(commands, entry), "")), CommonSection(),
                "\n`gearshift COMMAND --help` describes one command.\n");
}

std::string CommandHelp(const Command& command) {
  const Feature& schema = *command.schema;
  std::string usage = "Usage: gearshift " + command.name;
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

}  // namespace gs::framework
