// The gearshift command.
#include <sys/auxv.h>
#include <unistd.h>

#include <csignal>

#include "base/paths.hpp"
#include "check/helper_main.hpp"
#include "command/command_line.hpp"
#include "command/completion.hpp"
#include "command/help.hpp"
#include "command/inner_command.hpp"
#include "command/interrupts.hpp"
#include "command/result_files.hpp"
#include "command/standard_output.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/exit_status.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/printable.hpp"
#include "registry/crash_report.hpp"
#include "steps/inner_step.hpp"
#include "steps/live_text.hpp"
#include "steps/step_settings.hpp"
#include "steps/table.hpp"

namespace gs::framework {
namespace {

// Without /proc, as in a bare chroot, the path that the program was started by has to do.
std::string ExecutablePath() {
  constexpr const char* kLink = "/proc/self/exe";
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds addresses as integers.
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return CanonicalPath(access(kLink, F_OK) == 0 ? kLink : started_as);
}

HostSettings SettingsOfCommand(const CommandLine& line, const std::shared_ptr<Session>& session) {
  const std::string executable = ExecutablePath();
  HostSettings settings{session, line.ValuesOf("plugin_path"),
                        StandardFolders(ResolvePath("../lib", FolderOf(executable))), executable};
  for (const std::string& pin : line.ValuesOf("pin")) settings.constraints.Pin(pin);
  const Strings locks = line.ValuesOf("lock");
  if (!locks.empty()) settings.constraints.lock = Lock::Read(locks.back());
  return settings;
}

// One of several processes that do a step together may leave the result to another.
bool HasNothingToShow(const Outcome& outcome) {
  return outcome.result.empty() && outcome.summary == "";
}

void Execute(const Host& host, const Command& command, const Strings& arguments) {
  const Feature& schema = *command.schema;
  const CommandLine line(WithInnerCommandChecked(host, schema, arguments), schema.options,
                         schema.retired_options);
  host.session().log.SetVerbosity(line.Verbosity());
  StandardOutput output;
  if (line.IsSet("help")) {
    return output.Write(CommandHelp(command.name, Described(host.catalog(), schema)));
  }

  Json options;
  if (const OwnedStatus misuse{Guard([&] {
        const Invocation invocation = line.ToInvocation(Split(command.name, ' ').size());
        options = CheckStepOptions(host.catalog(), command.name, schema, invocation);
      })}) {
    Fail(misuse->code, misuse->message, "\n  see `gearshift ", command.name, " --help`");
  }

  const auto result_files = std::make_shared<ResultFiles>(
      line.ValuesOf("json_file"), *WithInnerSteps(host, schema, options).back().step);
  host.session().spare_paths = [result_files](const PathUses& paths) {
    result_files->Spare(paths);
  };
  host.CheckPaths(schema, options);

  const bool as_json = line.IsSet("json");
  LiveText live;
  Outcome outcome;
  if (as_json) {
    output.Reserve();
  } else {
    outcome.stream = [&](std::string_view piece) { return output.TryWrite(live.Take(piece)); };
  }
  OwnedStatus failure(Guard([&] { command.run(options, outcome); }));
  if (!HasNothingToShow(outcome) && (!failure || !outcome.result.empty())) {
    output.Write(as_json ? PrintableJson(DumpJson(outcome.result, 2)) + '\n'
                         : live.Rest(Present(outcome)));
    result_files->Write(outcome.result);
  } else if (outcome.summary && !as_json) {
    output.Write(live.Rest(Present(outcome)));
  }
  Check(failure.release());
}

[[noreturn]] void FailToKnowCommand(const Host& host, const Strings& words, const Strings& names) {
  std::string typed = words.size() > 1 ? StrCat(words[0], ' ', words[1]) : words[0];
  Strings valid = names;
  const Strings groups = Collect(names, [](const auto& name) { return Split(name, ' ')[0]; });
  if (Contains(groups, words[0])) {
    std::erase_if(valid, [&](const std::string& name) { return Split(name, ' ')[0] != words[0]; });
  } else if (!NearMiss(typed, names) && NearMiss(words[0], groups)) {
    typed = words[0];
    valid = groups;
  }
  Fail(GS_NOT_FOUND, "unknown command ", Quote(typed), Suggest(typed, valid),
       host.catalog().DescribeSearch());
}

// The words name no command. They may name a group, or there may be none.
void OfferCommands(const Host& host, const CommandLine& line) {
  std::vector<Command> commands = ListCommands(host);
  const Strings words = line.LeadingWords();
  const Strings names = Collect(commands, &Command::name);
  std::erase_if(commands, [&](const Command& command) {
    return !words.empty() && !command.name.starts_with(words[0] + ' ');
  });
  if (commands.empty() || words.size() > 1) FailToKnowCommand(host, words, names);
  line.RefuseUnknownFlags();
  if (line.IsSet("version")) {
    return StandardOutput().Write(StrCat("gearshift ", host.release, '\n'));
  }
  if (line.IsSet("help")) return StandardOutput().Write(OverviewHelp(commands));
  std::fputs(PrintableLines(OverviewHelp(commands)).c_str(), stderr);
  Fail(GS_INVALID_ARGUMENT, "choose a command");
}

// `gearshift @FILE` is for lines that are too long to pass on. A zero byte ends each argument.
Strings ArgumentsInFile(const std::string& path) {
  constexpr size_t kMaxBytes = 64 << 20;
  const std::string text = ReadFile(path, kMaxBytes);
  Require(text.ends_with('\0'), path, ": each argument must end with a zero byte");
  return Split(std::string_view(text).substr(0, text.size() - 1), '\0');
}

// For the shells' scripts. The last word is the one being typed.
void AnswerShell(Strings words, const std::shared_ptr<Session>& session) {
  const std::string current = words.back();
  words.pop_back();
  Strings finished = words;  // The value of the last flag may be yet to come.
  if (!words.empty() && words.back().starts_with('-') && !Contains(words.back(), '='))
    finished.pop_back();
  const Host host(SettingsOfCommand(CommandLine(finished, {}), session));
  StandardOutput().Write(Complete(host, words, current));
}

void Dispatch(Strings arguments, const std::shared_ptr<Session>& session) {
  if (arguments.size() == 1 && arguments[0].starts_with('@')) {
    arguments = ArgumentsInFile(arguments[0].substr(1));
  }
  if (arguments.size() > 1 && arguments[0] == "__complete") {
    return AnswerShell({arguments.begin() + 1, arguments.end()}, session);
  }
  if (!arguments.empty() && arguments[0] == "help") arguments[0] = "--help";
  const CommandLine line(arguments, {{"version", OptionType::kBoolean}});
  session->log.SetVerbosity(line.Verbosity());
  const InterruptHandler interrupts(*session);
  const Host host(SettingsOfCommand(line, session));
  if (const auto command = FindCommand(host, line.LeadingWords())) {
    Execute(host, *command, arguments);
  } else {
    OfferCommands(host, line);
  }
}

}  // namespace
}  // namespace gs::framework

int main(int argc, char** argv) {
  using namespace gs::framework;
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails, with a message.
  const auto session = std::make_shared<Session>();
  const gs::OwnedStatus failure(gs::Guard([&] {
    if (ServeAsHelper(Strings(argv, argv + argc))) return;
    CrashReport::Enable();
    TrialLoads::SetScope(TrialLoads::Scope::kListed);
    Dispatch(Strings(argv + std::min(argc, 1), argv + argc), session);
  }));
  if (!failure) return 0;
  session->log.Write(GS_LOG_ERROR, failure->message);
  return gs::ExitStatus(failure->code);
}
