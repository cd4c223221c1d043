// Pipelines: references, paths, YAML as people write it, and the place of each mistake.
#include <filesystem>
#include <random>

#include "gearshift/cpp/error.hpp"
#include "sandbox.hpp"

namespace gs::testing {
namespace {

// The next line is the sixth, and its key starts in column 7.
constexpr const char* kOneStep =
    "version: 1\nsteps:\n  - id: one\n    uses: test.echo@1\n    with:\n      ";

class Pipeline : public Sandbox {
 protected:
  void SetUp() override { Install("plugins/echo.so", EchoManifest()); }

  Finished Run(const std::string& yaml, Words flags = {}) const {
    folder_.Write("conf/p.yaml", yaml);
    flags.insert(flags.begin(), {"run", "conf/p.yaml", "--json"});
    return Gearshift(flags);
  }

  json Steps(const std::string& yaml, const Words& flags = {}) const {
    const Finished run = Run(yaml, flags);
    Require(run.status == 0, run.err);
    return run.Json()["steps"];
  }

  void ExpectMistake(const std::string& yaml, const std::string& place, const std::string& cause) {
    EXPECT_THAT(Run(yaml), AllOf(Exits(2, "conf/p.yaml:" + place), Exits(2, cause)))
        << yaml.substr(0, 400);
    EXPECT_FALSE(std::filesystem::exists(folder_ / "plugins/echo.so.ran"));
  }
};

TEST_F(Pipeline, PassesResultsOnWithTheirTypes) {
  json two = Steps(R"(
version: 1
steps:
  - id: one
    uses: test.echo
    with: {text: "${cwd}", count: 7, ratio: 0.1234567890123456, dry_run: true, data: [a, b]}
  - id: two
    uses: test.echo@1.2
    with:
      text: ${one.count} of $${them} cost $5 in ${one.text}
      count: ${one.count}
      ratio: ${one.ratio}
      dry_run: ${one.dry_run}
      data: ${one.data}
      gear: [first, "${one.data}"]
)")["two"];
  EXPECT_EQ(two["text"], "7 of ${them} cost $5 in " + folder_.path());
  EXPECT_EQ(two["count"], 7);
  EXPECT_EQ(two["ratio"], 0.1234567890123456);
  EXPECT_EQ(two["dry_run"], true);
  EXPECT_THAT(two["data"], ElementsAre(folder_ / "conf/a", folder_ / "conf/b"));
  EXPECT_THAT(two["gear"], ElementsAre("first", folder_ / "conf/a", folder_ / "conf/b"));
}

TEST_F(Pipeline, StartsPathsAtTheFileButAssignedOnesAtTheWorkingFolder) {
  const std::string yaml = R"(
version: 1
vars:
  out: ../built
  results: ${vars.out}/results
  requests: [r0, /r1]
  name: n
steps:
  - uses: test.echo
    with:
      text: ${vars.name}
      output: ${vars.results}
      data: ["${vars.requests}", "own/${vars.name}"]
)";
  json plain = Steps(yaml)["echo"];
  EXPECT_EQ(plain["output"], folder_ / "built/results");
  EXPECT_THAT(plain["data"], ElementsAre(folder_ / "conf/r0", "/r1", folder_ / "conf/own/n"));

  json set = Steps(yaml, {"--set", "out=x", "--set", "out=y", "--set", "requests=a", "requests=b",
                          "--set=name=a=${b}"})["echo"];
  EXPECT_EQ(set["text"], "a=${b}");
  EXPECT_EQ(set["output"], folder_ / "y/results");
  EXPECT_THAT(set["data"], ElementsAre(folder_ / "a", folder_ / "b", folder_ / "conf/own/a=${b}"));

  EXPECT_THAT(Run(yaml, {"--set", "otu=x"}), Exits(2, "did you mean \"out\"?"));
  EXPECT_THAT(Run(yaml, {"--set", "out"}), Exits(2, "NAME=VALUE"));
}

TEST_F(Pipeline, LetsTheSchemaDecideWhatAScalarIs) {
  json one = Steps(
      StrCat(kOneStep, "{text: no, count: 010, dry_run: Yes, gear: [1.10, 007, 'on']}"))["one"];
  EXPECT_EQ(one["text"], "no");
  EXPECT_EQ(one["count"], 10);
  EXPECT_EQ(one["dry_run"], true);
  EXPECT_THAT(one["gear"], ElementsAre("1.10", "007", "on"));
}

TEST_F(Pipeline, MergesAnchorsWithOwnKeysFirst) {
  json one = Steps(R"(
version: 1
x-a: &a {text: from a, count: 1}
x-b: &b {<<: *a, text: from b, ratio: 2}
x-c: &c {ratio: 3, effort: full}
steps:
  - uses: test.echo
    with:
      count: 4
      <<: [*b, *c]
)")["echo"];
  EXPECT_EQ(one, json({{"text", "from b"}, {"count", 4}, {"ratio", 2}, {"effort", "full"}}));
}

TEST_F(Pipeline, ReadsAFileHoweverItWasSaved) {
  const std::string yaml = StrCat(kOneStep, "text: \"caf\\u00e9\"  # a comment\n\n      count: 2");
  const auto with_line_ends = [&](const char* end) {
    std::string text;
    for (const char c : yaml) text += c == '\n' ? end : std::string(1, c);
    return text;
  };
  std::string utf16 = "\xFF\xFE";
  for (const char c : with_line_ends("\r\n")) utf16 += {c, '\0'};
  for (const std::string& saved :
       {yaml, "\xEF\xBB\xBF" + yaml, with_line_ends("\r\n"), with_line_ends("\r"),
        with_line_ends("  \n"), utf16, "---\n" + yaml + "\n---\n", "# caf\xE9\n" + yaml}) {
    EXPECT_EQ(Steps(saved)["one"], json({{"text", "café"}, {"count", 2}, {"effort", "quick"}}));
  }
}

TEST_F(Pipeline, PlacesMistakesInOptions) {
  const auto expect = [&](const char* lines, const char* place, const char* cause) {
    ExpectMistake(StrCat(kOneStep, lines), place, cause);
  };
  expect("txet: a", "6:7:", "did you mean \"text\"?");
  expect("count: 1", "4:11:", "needs option \"text\"");
  expect("text:\n      count: 1", "6:7:", "the value is missing");
  expect("text: [a, b]", "6:7:", "takes one value");
  expect("text: {a: b}", "6:13:", "expected a value or a list");
  expect("text: a\n      count: abc", "7:14:", "expected a whole number");
  expect("text: a\n      effort: fuul", "7:15:", "did you mean \"full\"?");
  expect("text: a\n      data: [a, '']", "7:17:", "the path is empty");
  expect("text: ${vars.x}", "6:13:", "no variable \"x\"");
  expect("text: ${cdw}", "6:13:", "did you mean \"cwd\"?");
  expect("text: ${cwd", "6:13:", "never closed");
  expect("text: ${one.text}", "6:13:", "has not run by then");
}

TEST_F(Pipeline, PlacesMistakesInALaterStepBeforeTheFirstRuns) {
  json needy = EchoManifest("needy");
  needy["features"][0]["name"] = "needy.step";
  needy["features"].erase(1);
  needy["needs"].push_back({{"name", "absent.thing"}, {"version", "2.1"}});
  Install("plugins/needy.so", needy);
  const auto expect = [&](const char* step, const char* place, const char* cause) {
    ExpectMistake(StrCat(kOneStep, "text: a\n  - ", step), place, cause);
  };
  expect("uses: test.ehco", "7:11:", "did you mean \"test.echo\"?");
  expect("uses: test.echo@2", "7:11:", "found version 1.2");
  expect("uses: needy.step", "7:11:", "plugin needy needs absent.thing@2.1");
  expect("use: test.many", "7:5:", "did you mean \"uses\"?");
  expect("id: two", "7:5:", "a step needs `uses");
  expect("test.many", "7:5:", "a step is a mapping");
  expect("{id: one, uses: test.many}", "7:10:", "an earlier step has the id");
  expect("{id: a.b, uses: test.many}", "7:10:", "only letters, digits");
  expect("{uses: test.many, with: [a]}", "7:29:", "name: value");
  expect("{uses: test.many, with: {gear: '${oen.text}'}}", "7:36:", "did you mean \"one\"?");
  expect("{uses: test.many, with: {gear: '${one.txet}'}}", "7:36:", "did you mean \"text\"?");
}

TEST_F(Pipeline, PlacesMistakesInTheFilesForm) {
  const std::string step = "steps: [{uses: test.many}]\n";
  ExpectMistake("", "1:1:", "a pipeline is a mapping");
  ExpectMistake(step, "1:1:", "`version: 1` is missing");
  ExpectMistake(step + "version: 2", "2:10:", "reads version 1");
  ExpectMistake("version: 1\nsetps: []", "2:1:", "did you mean \"steps\"?");
  ExpectMistake("version: 1\nsteps: []", "2:8:", "at least one step");
  ExpectMistake(step + "version: 1\nplugin_path: gone", "3:14:", "is not a folder");
  ExpectMistake(step + "version: 1\nvars: {model: }", "3:8:", "--set model=VALUE");
  ExpectMistake(step + "version: 1\nvars: {a: '${vars.a}'}", "3:11:", "no variable \"a\"");
  ExpectMistake(step + "version: 1\nvars: {a: [x, y], b: 'c${vars.a}'}", "3:22:", "stand alone");
  EXPECT_THAT(Gearshift({"run", "gone.yaml"}), Exits(2, "gone.yaml: No such file"));
  EXPECT_THAT(Gearshift({"run", "conf"}), Exits(2, "conf: Is a directory"));
}

TEST_F(Pipeline, ReportsEachMistakeOnceAndAllTogether) {
  const Finished run = Run(R"(version: 1
vars: {a: "${nothing}"}
steps:
  - {id: one, uses: test.echo, with: {txet: a, count: "${vars.a}", ratio: x}}
  - {id: two, usse: test.echo}
  - {id: three, uses: test.echo, with: {text: "${two.text}"}})");
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 4) << run.err;
  for (const char* place : {":2:11:", ":4:39:", ":4:75:", ":5:15:"})
    EXPECT_THAT(run, Exits(2, place));
}

TEST_F(Pipeline, RefusesYamlThatWouldMislead) {
  ExpectMistake(StrCat(kOneStep, "text: a\n      text: b"), "7:7:", "appears twice");
  ExpectMistake(StrCat(kOneStep, "text: \"a\n      count: 1\n"), "6:13:", "never closed");
  ExpectMistake(StrCat(kOneStep, "text: \"a\n      then: \"b\"\n"), "6:13", "closed?");
  ExpectMistake(StrCat(kOneStep, "text: a\n---\nversion: 1"), "8:1:", "second document");
  ExpectMistake(StrCat(kOneStep, "text: caf\xE9"), "6:13:", "not UTF-8");
  ExpectMistake(StrCat(kOneStep, "text: !include a"), "6:13:", "tag \"!include\"");
  ExpectMistake(StrCat(kOneStep, "<<: text"), "6:11:", "takes a mapping");
  ExpectMistake(StrCat(kOneStep, "data: [${cwd}]"), "6:", "put quotation marks");
  ExpectMistake("version: 1\nsteps:\n\t- uses: test.many", "3:", "spaces, not tabs");
  ExpectMistake(StrCat(kOneStep, "text:\u00A0a"), "6:12:", "no-break space");
  ExpectMistake(StrCat("```yaml\n", kOneStep, "text: a\n```"), "1:1:", "Markdown fence");
  ExpectMistake(",", "1:", "stray text");
}

TEST_F(Pipeline, KeepsToItsLimits) {
  std::string aliases = "x-0: &a0 [a, a]\n";
  std::string doubling = "version: 1\nsteps: [{uses: test.many}]\nvars:\n  v0: text\n";
  for (int i = 1; i < 60; ++i) {
    aliases += StrCat("x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
    doubling += StrCat("  v", i, ": ${vars.v", i - 1, "}${vars.v", i - 1, "}\n");
  }
  ExpectMistake(aliases, "", "at most 100000 values");
  ExpectMistake(doubling, "", "references expand to more than the limit");
  ExpectMistake("steps: &a [*a]", "1:12:", "a value that holds it");
  ExpectMistake(std::string(5000, '[') + std::string(5000, ']'), "1:", "at most 32 levels");
  ExpectMistake(std::string((1 << 20) + 1, '#'), "", "larger than the limit");
}

TEST_F(Pipeline, AcceptsOrPlacesEveryRandomEdit) {
  const std::string yaml =
      StrCat("vars: &v {a: [1, 2]}\n", kOneStep, "text: \"${cwd}\"\n      gear: ${vars.a}\n");
  constexpr std::string_view kAlphabet = "[]{}:,-&*!|>'\"#$?%@ \n\ta.";
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    std::string edited = yaml;
    for (int edit = 0; edit <= i % 3; ++edit) {
      const size_t at = random() % edited.size();
      const size_t removed = random() % 3;
      edited.replace(at, removed, 1, kAlphabet[random() % kAlphabet.size()]);
    }
    const Finished run = Run(edited, {"--check"});
    if (run.status == 0) continue;
    EXPECT_EQ(run.status, 2) << edited;
    EXPECT_THAT(run.err, ::testing::ContainsRegex("^error: conf/p.yaml:[0-9]+:[0-9]+: ")) << edited;
  }
}

TEST_F(Pipeline, StopsAtAFailingStepAndKeepsTheResultsSoFar) {
  const Finished run =
      Run(StrCat(kOneStep, "text: a\n",
                 "  - {id: two, uses: test.echo, with: {text: b, then: fail, count: 11}}\n",
                 "  - {id: three, uses: test.many}"));
  EXPECT_THAT(run, Exits(1, "conf/p.yaml:7:21: step two: failed on request"));
  json steps = run.Json()["steps"];
  EXPECT_EQ(steps.size(), 2);
  EXPECT_EQ(steps["two"]["text"], "b");
}

TEST_F(Pipeline, ChecksAResultWhenItArrives) {
  const auto run = [&](const char* with) {
    return Run(
        StrCat(kOneStep, "{text: a, json_text: '{}'}\n  - uses: test.echo\n    with: ", with));
  };
  EXPECT_THAT(run("{text: b, count: '${one.text}'}"), Exits(2, ":8:28: option \"count\""));
  EXPECT_THAT(run("{text: '${one.output}'}"), Exits(2, "did not give \"output\""));
  EXPECT_THAT(run("{text: '${one.parsed}'}"), Exits(2, "a JSON object"));
}

TEST_F(Pipeline, LoadsEveryPluginBeforeTheFirstStep) {
  folder_.Write("plugins/unresolved.so", ReadFile(kFixtures + "/unresolved.so"));
  const Finished run = Run(StrCat(kOneStep, "text: a\n  - uses: broken.step"));
  EXPECT_THAT(run, Exits(1, "absent_function"));
  EXPECT_THAT(run.err, Not(HasSubstr("step 1/2")));
}

}  // namespace
}  // namespace gs::testing
