// The command's contract: arguments, help, output and exit status.
#include <csignal>
#include <random>

#include "gearshift/base.h"
#include "sandbox.hpp"

namespace gs::testing {
namespace {

class Command : public Sandbox {
 protected:
  void SetUp() override { Install("plugins/echo.so", EchoManifest()); }

  static Words Echo(Words arguments) {
    arguments.insert(arguments.begin(), {"test", "echo"});
    return arguments;
  }
};

TEST_F(Command, TurnsFlagsIntoTypedOptions) {
  EXPECT_EQ(
      ResultOf(Echo({"--count", "-3", "hi", "--ratio=1e-3", "--dry-run", "--output", "./a/b/"})),
      json({{"text", "hi"},
            {"count", -3},
            {"ratio", 1e-3},
            {"dry_run", true},
            {"effort", "quick"},
            {"output", folder_ / "a/b"}}));
  EXPECT_EQ(ResultOf(Echo({"hi", "--dry-run", "--dry-run=false"}))["dry_run"], false);
}

TEST_F(Command, TakesCommonFlagsAnywhere) {
  plugin_path_ = "";
  for (int json_at = 0; json_at <= 3; ++json_at) {
    for (int path_at = 0; path_at <= 4; ++path_at) {
      Words line = Echo({"hi"});
      line.insert(line.begin() + json_at, "--json");
      line.insert(line.begin() + path_at, {"--plugin-path", "plugins"});
      EXPECT_EQ(Gearshift(line).Json()["text"], "hi");
    }
  }
}

TEST_F(Command, PassesValuesVerbatim) {
  const Words values = {"x:-1,-1;m:1,-1",
                        "batch=1,sequence=16",
                        "[1~8,3],[-1,4]",
                        "[[a]]",
                        "[]",
                        "{}",
                        "%%",
                        "++",
                        "-1",
                        "-",
                        "",
                        " a b ",
                        "'q'",
                        "test"};
  Words line = {"test", "many"};
  for (const std::string& value : values) line.insert(line.end(), {"--gear", value, value});
  json result = ResultOf(line);
  EXPECT_EQ(result["gear"], json(values));
  EXPECT_EQ(result["cases"], json(values));
}

TEST_F(Command, PassesRandomValuesVerbatim) {
  constexpr std::string_view kAlphabet = "[]{},;:=~-%+ \"'\\$a1";
  std::mt19937 random(1);
  Words values(300);
  Words line = Echo({"hi"});
  for (std::string& value : values) {
    value.resize(random() % 6);
    for (char& c : value) c = kAlphabet[random() % kAlphabet.size()];
    line.push_back("--gear=" + value);
  }
  EXPECT_EQ(ResultOf(line)["gear"], json(values));
}

TEST_F(Command, FillsPositionalsBeforeExtendingARepeatedFlag) {
  json before = ResultOf(Echo({"--gear", "a", "hi", "--gear", "b"}));
  EXPECT_EQ(before["text"], "hi");
  EXPECT_THAT(before["gear"], ElementsAre("a", "b"));
  EXPECT_THAT(
      ResultOf(Echo({"hi", "--gear", "a", "b", "c", "--count", "1", "--gear", "d"}))["gear"],
      ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(Gearshift(Echo({"hi", "--gear", "a", "--count", "1", "b"})),
              Exits(2, "unexpected argument \"b\""));
  EXPECT_EQ(ResultOf(Echo({"--", "--help"}))["text"], "--help");
}

TEST_F(Command, ExplainsBadUsage) {
  const std::pair<Words, const char*> mistakes[] = {
      {{}, "choose a command"},
      {{"test"}, "test echo"},
      {{"test", "ehco"}, "did you mean \"test echo\"?"},
      {{"tset", "echo"}, "did you mean \"test echo\"?"},
      {{"test.echo"}, "did you mean \"test echo\"?"},
      {{"rnu", "p.yaml"}, "did you mean \"run\"?"},
      {{"zebra"}, "searched: "},
      {{"--jsno", "plugins", "list"}, "did you mean \"--json\"?"},
      {{"plugins", "explain", "test.ehco"}, "did you mean \"test.echo\"?"},
      {Echo({}), "needs TEXT"},
      {Echo({"hi", "--dry_run"}), "did you mean \"--dry-run\"?"},
      {Echo({"hi", "--count"}), "--count needs a value"},
      {Echo({"hi", "--output", "--json"}), "--output needs a value"},
      {Echo({"hi", "--output", ""}), "--output: the path is empty"},
      {Echo({"hi", "--count", "1", "--count", "2"}), "--count takes one value"},
      {Echo({"hi", "--count", "2x"}), "expected a whole number, not \"2x\""},
      {Echo({"hi", "--count", "99999999999999999999"}), "expected a whole number"},
      {Echo({"hi", "--count", "101"}), "must be from -5 to 100, not 101"},
      {Echo({"hi", "--ratio", "nan"}), "expected a number"},
      {Echo({"hi", "--effort", "ful"}), "did you mean \"full\"?"}};
  for (const auto& [line, cause] : mistakes) {
    const Finished run = Gearshift(line);
    EXPECT_THAT(run, Exits(2, cause));
    EXPECT_EQ(run.out, "");
  }
}

TEST_F(Command, GivesHelpFromTheSchema) {
  EXPECT_THAT(Gearshift({"--help"}).out,
              AllOf(HasSubstr("plugins list"), HasSubstr("Returns its options")));
  EXPECT_THAT(Gearshift({"test", "-h"}).out,
              AllOf(HasSubstr("test many"), Not(HasSubstr("plugins list"))));
  EXPECT_THAT(Gearshift({"help", "test", "echo"}).out,
              AllOf(HasSubstr("Usage: gearshift test echo TEXT"), HasSubstr("Any text"),
                    HasSubstr("--gear TEXT..."), HasSubstr("one of quick, full; default: quick")));
  EXPECT_THAT(Gearshift({"--version"}).out, ::testing::MatchesRegex("gearshift [0-9.]+\n"));
}

TEST_F(Command, ExitsByTheKindOfFailureAndPrintsThePartialResult) {
  for (const auto& [code, status] : {std::pair(GS_INVALID_ARGUMENT, 2),
                                     {GS_NOT_FOUND, 2},
                                     {GS_OUT_OF_RANGE, 2},
                                     {GS_UNSUPPORTED, 2},
                                     {GS_IO_ERROR, 1},
                                     {GS_FAILED, 1}}) {
    const Finished run =
        Gearshift(Echo({"hi", "--json", "--then", "fail", "--count", std::to_string(code)}));
    EXPECT_THAT(run, Exits(status, "error: failed on request"));
    EXPECT_EQ(run.Json()["text"], "hi");
  }
}

TEST_F(Command, KeepsJsonAloneOnStandardOutput) {
  const Finished run = Gearshift(Echo({"caf\xE9", "--json", "--then", "print", "-v"}));
  EXPECT_EQ(run.Json()["text"], "caf\uFFFD");
  EXPECT_THAT(run.err, AllOf(HasSubstr("chatter"), HasSubstr("debug: loading")));
}

TEST_F(Command, LogsAsMuchAsAsked) {
  EXPECT_THAT(Gearshift(Echo({"hi"})).err,
              AllOf(HasSubstr("info: create echo"), Not(HasSubstr("debug"))));
  EXPECT_EQ(Gearshift(Echo({"hi", "--quiet"})).err, "");
}

TEST_F(Command, ShowsPeopleATableOrTheStepsSummary) {
  const std::string rows =
      R"({"runs": [{"data": "zoë", "ms": 1.23456789}, {"data": "b", "shape": [[1, 2]]}], "ok": true})";
  EXPECT_THAT(Gearshift(Echo({"hi", "--json-text", rows})).out,
              AllOf(HasSubstr("text       hi\n"), HasSubstr("parsed:\n"
                                                            "  ok  true\n"
                                                            "  runs:\n"
                                                            "    data  ms       shape\n"
                                                            "    zoë   1.23457  -\n"
                                                            "    b     -        [1, 2]\n")));
  const json many(std::vector<json>(100, {{"n", 1}}));
  EXPECT_THAT(Gearshift(Echo({"hi", "--json-text", many.dump()})).out, HasSubstr("... 60 more"));
  EXPECT_EQ(Gearshift(Echo({"hi", "--then", "summarise"})).out, "in short\n");
}

TEST_F(Command, FailsIfTheResultCannotBeWritten) {
  EXPECT_THAT(Finish(Start({"sh", "-c", "\"$0\" test echo hi > /dev/full", kCommand})),
              Exits(1, "cannot write to standard output"));
}

TEST_F(Command, StopsAtTheFirstInterrupt) {
  const pid_t process = Start({kCommand, "test", "echo", "hi", "--then", "wait"});
  AwaitErrorText("waiting");
  kill(process, SIGINT);
  EXPECT_THAT(Finish(process), AllOf(Exits(1, "interrupted"), Exits(1, "destroy echo")));
}

TEST_F(Command, EndsAtTheSecondInterrupt) {
  const pid_t process = Start({kCommand, "test", "echo", "hi", "--then", "hang"});
  AwaitErrorText("waiting");
  kill(process, SIGINT);
  AwaitErrorText("again");
  kill(process, SIGINT);
  EXPECT_EQ(Finish(process).status, -SIGINT);
}

}  // namespace
}  // namespace gs::testing
