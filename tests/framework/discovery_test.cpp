// Which files count as plugins, in what order, and what is said about the others.
#include <elf.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "sandbox.hpp"

namespace gs::testing {
namespace {

class Discovery : public Sandbox {
 protected:
  void SetUp() override { Install("plugins/echo.so", EchoManifest()); }

  std::string ReasonFor(const std::string& bytes) const {
    const std::string path = folder_.Write("plugins/odd.so", bytes);
    const json refused = ResultOf({"plugins", "list"})["refused"];
    if (refused.empty()) return "accepted";
    EXPECT_EQ(refused[0]["path"], path);
    return refused[0]["reason"];
  }

  std::string Winner(Words flags = {}) const {
    flags.insert(flags.end(), {"test", "echo", "x", "--then", "name"});
    return ResultOf(flags)["plugin"];
  }

  const std::string sound_ = ProbeBytes(ManifestOf("odd", "odd.thing").dump());
};

template <typename Change>
std::string WithHeader(std::string bytes, const Change& change) {
  Elf64_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  change(header);
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

TEST_F(Discovery, ListsPluginsWithTheirFeatures) {
  const json plugin = ResultOf({"plugins", "list"})["plugins"][0];
  EXPECT_EQ(plugin["name"], "echo");
  EXPECT_EQ(plugin["version"], "0.1.0");
  EXPECT_EQ(plugin["path"], folder_ / "plugins/echo.so");
  EXPECT_EQ(plugin["features"][0]["name"], "test.echo");
  EXPECT_EQ(plugin["features"][0]["version"], "1.2");
}

TEST_F(Discovery, RunsNoPluginCodeUntilAStepRuns) {
  Install("plugins/idle.so", ManifestOf("idle", "idle.thing"));
  folder_.Write("p.yaml", "{version: 1, steps: [{uses: test.echo, with: {text: a}}]}");
  for (const Words& line : {Words{"plugins", "list"}, Words{"plugins", "explain", "test.echo"},
                            Words{"test", "echo", "--help"}, Words{"run", "p.yaml", "--check"}}) {
    EXPECT_EQ(Gearshift(line).status, 0);
  }
  EXPECT_FALSE(std::filesystem::exists(folder_ / "plugins/echo.so.ran"));
  ResultOf({"test", "echo", "x"});
  EXPECT_TRUE(std::filesystem::exists(folder_ / "plugins/echo.so.ran"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "plugins/idle.so.ran"));
}

TEST_F(Discovery, RefusesEveryTruncationAndStillWorks) {
  const std::string whole = ReadFile(kExamples + "/greet.so");
  for (size_t i = 0; i < 100; ++i) {
    folder_.Write("plugins/cut" + std::to_string(i) + ".so",
                  whole.substr(0, (whole.size() - 1) * i / 99));
  }
  const json refused = ResultOf({"plugins", "list"})["refused"];
  ASSERT_EQ(refused.size(), 100);
  for (const json& file : refused) EXPECT_THAT(file["reason"], HasSubstr("truncated"));
  EXPECT_EQ(Winner(), "echo");
}

TEST_F(Discovery, SurvivesRandomDamageToHeadersAndNotes) {
  const std::string whole = ReadFile(kExamples + "/greet.so");
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    std::string bytes = whole;
    for (int hit = 0; hit < 4; ++hit) {
      const size_t offset = random() % 1500;
      bytes[hit == 0 ? bytes.size() - 1 - offset : offset] = static_cast<char>(random());
    }
    folder_.Write("plugins/hit" + std::to_string(i) + ".so", bytes);
  }
  EXPECT_GT(ResultOf({"plugins", "list"})["refused"].size(), 100);
  EXPECT_EQ(Winner(), "echo");
}

TEST_F(Discovery, SaysWhyAFileIsForeign) {
  EXPECT_EQ(ReasonFor(sound_), "accepted");
  EXPECT_THAT(ReasonFor("MZ, and more"), HasSubstr("not an ELF library"));
  EXPECT_THAT(ReasonFor(ReadFile(BUILD_FOLDER "/lib/libgearshift.so")),
              HasSubstr("no Gearshift manifest"));
  EXPECT_THAT(ReasonFor(WithHeader(sound_, [](auto& h) { h.e_machine = EM_PPC64; })),
              HasSubstr("built for PowerPC64; rebuild it for"));
  EXPECT_THAT(ReasonFor(WithHeader(sound_, [](auto& h) { h.e_ident[EI_CLASS] = ELFCLASS32; })),
              HasSubstr("another word size"));
  EXPECT_THAT(ReasonFor(WithHeader(sound_, [](auto& h) { h.e_type = ET_REL; })),
              HasSubstr("not a shared library"));
  EXPECT_THAT(ReasonFor(WithHeader(sound_, [](auto& h) { h.e_phoff = UINT64_MAX - 8; })),
              HasSubstr("truncated"));
  const size_t half = sound_.size() / 2;
  EXPECT_THAT(ReasonFor(sound_.substr(0, half) + std::string(sound_.size() - half, '\0')),
              HasSubstr("damaged"));
  EXPECT_THAT(ReasonFor(ReadFile(kFixtures + "/sanitized.so")), HasSubstr("memory sanitizer"));
}

TEST_F(Discovery, SaysWhatIsWrongWithAManifest) {
  const auto reason = [&](const char* pointer, const json& value) {
    json manifest = EchoManifest("odd");
    manifest[json::json_pointer(pointer)] = value;
    return ReasonFor(ProbeBytes(manifest.dump()));
  };
  EXPECT_THAT(ReasonFor(ProbeBytes("{\"name\": ")), HasSubstr("malformed JSON"));
  EXPECT_THAT(ReasonFor(ProbeBytes(std::string(4000, '['))), HasSubstr("at most 64 levels"));
  EXPECT_THAT(reason("/abi", 2), HasSubstr("built for ABI 2, and this host has ABI 1; rebuild"));
  EXPECT_THAT(reason("/cpu", {"warp_drive"}), HasSubstr("CPU feature \"warp_drive\""));
  EXPECT_THAT(reason("/sanitizer", "memory"), HasSubstr("memory sanitizer"));
  EXPECT_THAT(reason("/name", 7), HasSubstr("\"name\" must be a string"));
  EXPECT_THAT(reason("/features", nullptr), HasSubstr("\"features\" is missing"));
  EXPECT_THAT(reason("/features/0/version", "one"), HasSubstr("features[0]: \"one\" is not a"));
  EXPECT_THAT(reason("/features/0/name", "echo"), HasSubstr("group.verb"));
  EXPECT_THAT(reason("/features/1/name", "test.echo"), HasSubstr("declared twice"));
  EXPECT_THAT(reason("/features/0/include", {"other"}), HasSubstr("has no \"other\""));
  EXPECT_THAT(reason("/features/0/options/1/type", "paht"),
              HasSubstr("options[1]: unknown type \"paht\"; did you mean \"path\"?"));
  EXPECT_THAT(reason("/features/0/options/1/requierd", true), HasSubstr("mean \"required\""));
  EXPECT_THAT(reason("/features/0/options/1/name", "json"), HasSubstr("flag of every command"));
  EXPECT_THAT(reason("/features/0/options/1/name", "gear"), HasSubstr("two options are named"));
  EXPECT_THAT(reason("/features/0/options/3/default", 101), HasSubstr("default: must be from"));
  EXPECT_EQ(reason("/homepage", "a key from a later release"), "accepted");
}

TEST_F(Discovery, RefusesWhatIsNoFileWithoutWaitingOnIt) {
  mkfifo((folder_ / "plugins/pipe.so").c_str(), 0600);
  std::filesystem::create_directory(folder_ / "plugins/folder.so");
  std::filesystem::create_symlink("nowhere", folder_ / "plugins/link.so");
  folder_.Write("plugins/notes.txt", "not looked at");
  EXPECT_EQ(ResultOf({"plugins", "list"})["refused"].size(), 3);
}

TEST_F(Discovery, ListsAFileWhoseNameIsNotUtf8) {
  folder_.Write("plugins/caf\xE9.so", "text");
  EXPECT_THAT(ResultOf({"plugins", "list"})["refused"][0]["path"], HasSubstr("caf\uFFFD.so"));
}

TEST_F(Discovery, SearchesFlagsThenThePipelineThenTheEnvironmentThenTheInstallation) {
  Install("flag/echo.so", EchoManifest("flag"));
  Install("conf/own/echo.so", EchoManifest("own"));
  folder_.Write(
      "conf/p.yaml",
      "{version: 1, plugin_path: own, steps: [{uses: test.echo, with: {text: a, then: name}}]}");
  EXPECT_EQ(Winner({"--plugin-path", "flag"}), "flag");
  EXPECT_EQ(ResultOf({"run", "conf/p.yaml"})["steps"]["echo"]["plugin"], "own");
  EXPECT_EQ(ResultOf({"run", "conf/p.yaml", "--plugin-path=flag"})["steps"]["echo"]["plugin"],
            "flag");
  EXPECT_THAT(ResultOf({"plugins", "list", "--plugin-path", "flag"})["folders"],
              ElementsAre(folder_ / "flag", folder_ / "plugins",
                          std::filesystem::canonical(BUILD_FOLDER "/lib/gearshift").string()));
}

TEST_F(Discovery, SkipsEmptyEntriesAndRepeats) {
  Install("stray.so", EchoManifest("stray"));
  std::filesystem::create_symlink("echo.so", folder_ / "plugins/alias.so");
  plugin_path_ = ":plugins::./plugins/:";
  EXPECT_EQ(Winner({"--plugin-path", ""}), "echo");
  EXPECT_EQ(ResultOf({"plugins", "list"})["folders"].size(), 2);
}

TEST_F(Discovery, WarnsOfAFolderThatIsMissing) {
  EXPECT_THAT(Gearshift({"test", "echo", "x", "--plugin-path", "gone"}),
              Exits(0, "warning: plugin folder " + folder_ / "gone"));
}

TEST_F(Discovery, ExplainsEachCandidate) {
  Install("first/a.so", ManifestOf("a", "thing.x", "1.1"));
  Install("first/b.so", ManifestOf("b", "thing.x", "1.10"));
  Install("first/c.so", ManifestOf("c", "thing.x", "2.0"));
  Install("plugins/d.so", ManifestOf("d", "thing.x", "1.20"));
  json result = ResultOf({"plugins", "explain", "thing.x@1", "--plugin-path", "first"});
  EXPECT_EQ(result["chosen"], folder_ / "first/b.so");
  Words verdicts;
  for (const json& candidate : result["candidates"]) verdicts.push_back(candidate["verdict"]);
  EXPECT_THAT(verdicts,
              ElementsAre("not the version asked for", "chosen", "shadowed by a higher version",
                          "shadowed by an earlier folder"));
}

TEST_F(Discovery, ListsAPluginWhoseNeedIsMissingWithTheReason) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", {{"needs", {{{"name", "absent.thing"}}}}}));
  EXPECT_THAT(ResultOf({"plugins", "list"})["plugins"][0]["cannot_load"],
              HasSubstr("no plugin offers absent.thing"));
}

}  // namespace
}  // namespace gs::testing
