// The host table and the embedding API: choosing, loading, destroying and running.
#include <filesystem>
#include <future>
#include <latch>
#include <mutex>

#include "gearshift/cpp/host.hpp"
#include "gearshift/embed.h"
#include "sandbox.hpp"

namespace gs::testing {
namespace {

// A failure with this code, whose message holds this text.
MATCHER_P2(FailsWith, code, text, "") {
  if (!arg) return false;
  *result_listener << "which is " << arg->code << ": " << arg->message;
  return arg->code == code && std::string(arg->message).find(text) != std::string::npos;
}

json Depending(const char* key, const char* feature) { return {{key, {{{"name", feature}}}}}; }
json Behaving(const char* key, const std::string& value) { return {{"probe", {{key, value}}}}; }

class Embedded : public Sandbox {
 protected:
  void TearDown() override { Close(); }

  const gs_host* Create() {
    const Words paths = {folder_ / "first", folder_ / "plugins"};
    for (const std::string& path : paths) std::filesystem::create_directory(path);
    const char* folders[] = {paths[0].c_str(), paths[1].c_str()};
    const gs_host_options options{
        sizeof(gs_host_options), folders, 2, GS_HOST_ONLY_GIVEN_FOLDERS, 0, Record, this};
    const gs_host* created = nullptr;
    Check(gs_host_create(&options, &created));
    return created;
  }

  const gs_host* host() { return host_ != nullptr ? host_ : host_ = Create(); }
  void Close() { gs_host_destroy(std::exchange(host_, nullptr)); }

  OwnedStatus TryAcquire(const char* name, const char* version = nullptr,
                         const char* interface = "test/1") {
    gs_feature feature{};
    return OwnedStatus(host()->acquire(host(), name, version, interface, &feature));
  }

  std::string VersionOf(const char* name, const char* version) {
    gs_feature feature{};
    Check(host()->acquire(host(), name, version, "test/1", &feature));
    return StrCat(feature.major, '.', feature.minor);
  }

  OwnedStatus CheckEcho(const std::string& options) {
    return OwnedStatus(host()->check_step(host(), "test.echo@1", options.c_str()));
  }

  Words Logged(const std::string& verb) {
    const std::lock_guard lock(mutex_);
    Words names;
    for (const std::string& line : log_) {
      if (line.starts_with(verb + ' ')) names.push_back(line.substr(verb.size() + 1));
    }
    return names;
  }

  std::function<void(const std::string&)> on_log_ = [](const std::string&) {};

 private:
  static void Record(void* context, gs_log_level /*level*/, const char* message) {
    auto& test = *static_cast<Embedded*>(context);
    test.on_log_(message);
    const std::lock_guard lock(test.mutex_);
    test.log_.emplace_back(message);
  }

  const gs_host* host_ = nullptr;
  std::mutex mutex_;
  Words log_;
};

TEST_F(Embedded, ChoosesTheEarliestFolderWithACompatibleVersionAndItsHighest) {
  Install("first/a.so", ManifestOf("a", "thing.x", "1.2"));
  Install("first/b.so", ManifestOf("b", "thing.x", "1.10"));
  Install("plugins/c.so", ManifestOf("c", "thing.x", "1.11"));
  Install("plugins/d.so", ManifestOf("d", "thing.x", "2.0"));
  EXPECT_EQ(VersionOf("thing.x", nullptr), "1.10");
  EXPECT_EQ(VersionOf("thing.x", "1.2"), "1.10");
  EXPECT_EQ(VersionOf("thing.x", "1.11"), "1.11");
  EXPECT_EQ(VersionOf("thing.x", "2"), "2.0");
  EXPECT_THAT(Logged("create"), ElementsAre("b", "c", "d"));
  EXPECT_THAT(Host(host()).FeatureNames("test/1"), ElementsAre("thing.x"));
}

TEST_F(Embedded, NamesBothFilesOfATieUnlessAnEarlierFolderSettlesIt) {
  const std::string a = Install("plugins/a.so", ManifestOf("a", "thing.x"));
  const std::string b = Install("plugins/b.so", ManifestOf("b", "thing.x"));
  EXPECT_THAT(TryAcquire("thing.x"), FailsWith(GS_INVALID_ARGUMENT, "both " + a + " and " + b));
  Close();
  Install("first/c.so", ManifestOf("c", "thing.x"));
  EXPECT_EQ(TryAcquire("thing.x"), nullptr);
}

TEST_F(Embedded, SaysWhatItFoundAndWhereItLooked) {
  const std::string path = Install("plugins/a.so", ManifestOf("a", "thing.x", "1.3"));
  const std::string broken = folder_.Write("plugins/broken.so", "text");
  EXPECT_THAT(TryAcquire("thing.x", "2"),
              AllOf(FailsWith(GS_NOT_FOUND, "thing.x@2; found version 1.3 in " + path),
                    FailsWith(GS_NOT_FOUND, folder_ / "first" + ", " + folder_ / "plugins"),
                    FailsWith(GS_NOT_FOUND, "refused: " + broken)));
  EXPECT_THAT(TryAcquire("thnig.x"), FailsWith(GS_NOT_FOUND, "did you mean \"thing.x\""));
  EXPECT_THAT(TryAcquire("thing.x", "1", "other/1"),
              FailsWith(GS_INVALID_ARGUMENT, "test/1, not other/1"));
  EXPECT_THAT(TryAcquire("thing.x", "1.x"), FailsWith(GS_INVALID_ARGUMENT, "not a version"));
  EXPECT_THAT(TryAcquire(nullptr), FailsWith(GS_INVALID_ARGUMENT, "needs a name"));
}

TEST_F(Embedded, OffersOneNameUnderTwoInterfaces) {
  json manifest = ManifestOf("a", "thing.x");
  manifest["features"].push_back({{"name", "thing.x"}, {"version", "2"}, {"interface", "test/2"}});
  Install("plugins/a.so", manifest);
  EXPECT_EQ(VersionOf("thing.x", nullptr), "1.0");
  EXPECT_EQ(TryAcquire("thing.x", nullptr, "test/2"), nullptr);
}

TEST_F(Embedded, CreatesNeedsFirstAndDestroysUsersFirst) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", Depending("needs", "b.x")));
  Install("plugins/b.so", ManifestOf("b", "b.x", "1", Depending("uses", "c.x")));
  Install("plugins/c.so", ManifestOf("c", "c.x", "1", Depending("uses", "absent.x")));
  EXPECT_EQ(TryAcquire("a.x"), nullptr);
  EXPECT_THAT(Logged("create"), ElementsAre("b", "a"));
  EXPECT_EQ(TryAcquire("c.x"), nullptr);
  Close();
  EXPECT_THAT(Logged("destroy"), ElementsAre("a", "b", "c"));
}

TEST_F(Embedded, RefusesACycleOfNeedsBeforeLoadingAnything) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", Depending("needs", "b.x")));
  Install("plugins/b.so", ManifestOf("b", "b.x", "1", Depending("needs", "a.x")));
  EXPECT_THAT(TryAcquire("a.x"), FailsWith(GS_FAILED_PRECONDITION, "a -> b -> a"));
  EXPECT_THAT(Logged("enter"), IsEmpty());
}

TEST_F(Embedded, LetsCreateAcquireAnotherPluginButNotItself) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", Behaving("acquire", "b.x")));
  Install("plugins/b.so", ManifestOf("b", "b.x"));
  Install("plugins/c.so", ManifestOf("c", "c.x", "1", Behaving("acquire", "c.x")));
  EXPECT_EQ(TryAcquire("a.x"), nullptr);
  EXPECT_THAT(TryAcquire("c.x"), FailsWith(GS_FAILED_PRECONDITION, "cycle"));
  Close();
  EXPECT_THAT(Logged("destroy"), ElementsAre("a", "b"));
}

TEST_F(Embedded, ReportsACycleAcrossThreadsWithoutHanging) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", Behaving("acquire", "b.x")));
  Install("plugins/b.so", ManifestOf("b", "b.x", "1", Behaving("acquire", "a.x")));
  host();
  // Both creates are under way at once, which also shows that neither holds the registry.
  std::latch both_inside(2);
  on_log_ = [&](const std::string&) {
    if (!both_inside.try_wait()) both_inside.arrive_and_wait();
  };
  auto other = std::async(std::launch::async, [&] { return TryAcquire("b.x"); });
  EXPECT_THAT(TryAcquire("a.x"), FailsWith(GS_FAILED_PRECONDITION, "cycle"));
  EXPECT_THAT(other.get(), FailsWith(GS_FAILED_PRECONDITION, "cycle"));
}

TEST_F(Embedded, CreatesAPluginOnceForManyThreads) {
  Install("plugins/a.so", ManifestOf("a", "a.x", "1", Depending("needs", "test.echo")));
  Install("plugins/echo.so", EchoManifest());
  const Host shared(host());
  std::vector<std::future<void*>> selves(8);
  for (auto& self : selves) {
    self = std::async(std::launch::async, [&] {
      shared.RunStep("test.echo", R"({"text": "a"})");
      return shared.Acquire<void>("a.x", "1", "test/1").self;
    });
  }
  for (auto& self : selves) EXPECT_EQ(self.get(), shared.Acquire<void>("a.x", "1", "test/1").self);
  EXPECT_THAT(Logged("create"), ElementsAre("echo", "a"));
}

TEST_F(Embedded, GivesEachHostItsOwnInstance) {
  Install("plugins/echo.so", EchoManifest());
  const gs_host* second = Create();
  Host(second).RunStep("test.echo", R"({"text": "a"})");
  gs_host_set_cancelled(second, 1);
  Host(host()).RunStep("test.echo", R"({"text": "a"})");
  gs_host_destroy(second);
  EXPECT_THAT(Host(host()).RunStep("test.echo", R"({"text": "a", "then": "name"})"),
              HasSubstr(R"("plugin":"echo")"));
  EXPECT_THAT(Logged("create"), ElementsAre("echo", "echo"));
  EXPECT_THAT(Logged("destroy"), ElementsAre("echo"));
}

TEST_F(Embedded, DoesNotRememberAFailure) {
  const std::string path =
      Install("plugins/a.so", ManifestOf("a", "a.x", "1", Behaving("needs_file", folder_ / "key")));
  EXPECT_THAT(TryAcquire("a.x"), FailsWith(GS_IO_ERROR, path + ": the file is missing"));
  folder_.Write("key", "");
  EXPECT_EQ(TryAcquire("a.x"), nullptr);
}

TEST_F(Embedded, RefusesCodeThatDiffersFromItsManifest) {
  const auto load = [&](const std::string& fault) {
    Close();
    std::filesystem::remove_all(folder_ / "plugins");
    json manifest = EchoManifest();
    manifest.update(Behaving("fault", fault));
    Install("plugins/" + fault + ".so", manifest);
    return TryAcquire("test.echo", nullptr, "gearshift.step/1");
  };
  EXPECT_THAT(load("no_offer"), FailsWith(GS_FAILED_PRECONDITION, "its code does not offer"));
  EXPECT_THAT(load("extra_offer"), FailsWith(GS_FAILED_PRECONDITION, "offers secret.extra"));
  EXPECT_THAT(load("no_run"), FailsWith(GS_FAILED_PRECONDITION, "gs_step.run is NULL"));
  EXPECT_THAT(load("short_struct"), FailsWith(GS_FAILED_PRECONDITION, "struct_size"));
  EXPECT_THAT(load("decline"), FailsWith(GS_FAILED_PRECONDITION, "declines ABI 1"));
  EXPECT_EQ(load("long_struct"), nullptr);
}

TEST_F(Embedded, ReportsALibraryThatTheSystemCannotUse) {
  for (const auto& [name, cause] : {std::pair("unresolved.so", "absent_function"),
                                    std::pair("no_entry.so", "does not export gs_plugin_entry")}) {
    Close();
    std::filesystem::remove_all(folder_ / "plugins");
    folder_.Write(StrCat("plugins/", name), ReadFile(kFixtures + '/' + name));
    EXPECT_THAT(TryAcquire("broken.step", nullptr, "gearshift.step/1"),
                FailsWith(GS_FAILED_PRECONDITION, cause));
  }
}

TEST_F(Embedded, NoticesAFileThatChangedAfterDiscovery) {
  Install("plugins/a.so", ManifestOf("a", "a.x"));
  host();
  const std::string path = Install("plugins/a.so", ManifestOf("a", "a.x", "2.0"));
  EXPECT_THAT(TryAcquire("a.x"), FailsWith(GS_FAILED_PRECONDITION, "replaced"));
  WriteFile(path, ReadFile(path).substr(0, 9000));
  EXPECT_THAT(TryAcquire("a.x"), FailsWith(GS_INVALID_ARGUMENT, "truncated"));
}

TEST_F(Embedded, ChecksJsonOptionsWithoutLoading) {
  Install("plugins/echo.so", EchoManifest());
  EXPECT_EQ(CheckEcho(R"({"text": "a", "ratio": 2, "gear": "one", "count": null})"), nullptr);
  const std::pair<std::string, const char*> mistakes[] = {
      {"{}", "needs option \"text\""},
      {"[]", "must be a JSON object"},
      {"{", "malformed JSON"},
      {std::string(100'000, '['), "at most 64 levels"},
      {R"({"text": 5})", "expected text, not the JSON number"},
      {R"({"text": ["a", "b"]})", "takes one value"},
      {R"({"text": "a\u0000b"})", "zero byte"},
      {R"({"text": "a", "count": "5"})", "expected a whole number"},
      {R"({"text": "a", "count": 1.5})", "expected a whole number"},
      {R"({"text": "a", "cuont": 1})", "did you mean \"count\""}};
  for (const auto& [options, cause] : mistakes) {
    EXPECT_THAT(CheckEcho(options), FailsWith(GS_INVALID_ARGUMENT, cause));
  }
  EXPECT_THAT(Logged("enter"), IsEmpty());
}

TEST_F(Embedded, HandsAStepItsOptionsByType) {
  Install("plugins/echo.so", EchoManifest());
  json result = json::parse(Host(host()).RunStep("test.echo", R"({"then": "read", "text": "7",
      "count": -3, "ratio": 0.25, "dry_run": true, "gear": ["a", "b"], "output": "out"})"));
  EXPECT_EQ(result["read"], json::parse(R"([-3, 0.25, true, ["a", "b"], 0, ""])"));
  EXPECT_EQ(result["effort"], "quick");
  EXPECT_EQ(result["output"], (std::filesystem::current_path() / "out").string());
}

TEST_F(Embedded, HandsOverAnInnerStepAsTheWordsOfACommand) {
  json manifest = EchoManifest();
  manifest["features"].push_back(json::parse(R"({
      "name": "test.wrap", "version": "1.0", "interface": "gearshift.step/1",
      "options": [{"name": "step", "type": "step"}, {"name": "count", "type": "integer"}]})"));
  Install("plugins/echo.so", manifest);
  const json words = json::parse(Host(host()).RunStep("test.wrap", R"({"step": {
      "uses": "test.wrap", "with": {"count": 2, "step": {
          "uses": "test.echo@1", "with": {"text": "a b", "data": ["/x", "/y"]}}}}})"))["step"];
  EXPECT_THAT(words, ElementsAre("test", "wrap", "--count=2", "test", "echo", "--text=a b",
                                 "--data=/x", "--data=/y", "--effort=quick"));
  EXPECT_EQ(ResultOf({"test", "wrap", "test", "wrap", "--count", "2", "test", "echo", "a b",
                      "--data", "/x", "/y"})["step"],
            words);

  const auto check = [&](const char* options) {
    return OwnedStatus(host()->check_step(host(), "test.wrap", options));
  };
  EXPECT_THAT(check(R"({"step": {"uses": "test.echo"}})"),
              FailsWith(GS_INVALID_ARGUMENT, "test.echo needs"));
  EXPECT_THAT(check(R"({"step": ["test", "echo"]})"), FailsWith(GS_INVALID_ARGUMENT, "uses"));
}

TEST_F(Embedded, FailsAStepThatSetsMalformedJsonAndKeepsTheRest) {
  Install("plugins/echo.so", EchoManifest());
  std::string result;
  const OwnedStatus status(host()->run_step(
      host(), "test.echo", R"({"text": "a", "json_text": "{"})", SinkInto(result)));
  EXPECT_THAT(status, FailsWith(GS_INTERNAL, "key \"parsed\": malformed JSON"));
  EXPECT_EQ(json::parse(result)["text"], "a");
}

TEST_F(Embedded, RunsChecksAndCancelsAPipeline) {
  Install("plugins/echo.so", EchoManifest());
  const std::string path = folder_.Write("p.yaml", R"(
version: 1
vars: {then: name}
plugin_path: plugins
steps:
  - {id: one, uses: test.echo, with: {text: a, then: "${vars.then}"}}
  - {id: two, uses: test.echo, with: {text: b}})");
  json steps;
  const auto run = [&](const char* assignment, uint64_t flags) {
    const gs_pipeline_request request{sizeof(request), path.c_str(), &assignment, 1, flags};
    std::string result;
    OwnedStatus status(gs_host_run_pipeline(host(), &request, SinkInto(result)));
    steps = json::parse(result)["steps"];
    return status;
  };
  EXPECT_EQ(run("then=wait", GS_PIPELINE_CHECK_ONLY), nullptr);
  EXPECT_THAT(Logged("enter"), IsEmpty());

  on_log_ = [this](const std::string& message) {
    if (message == "waiting") gs_host_set_cancelled(host(), 1);
  };
  EXPECT_THAT(run("then=wait", 0), FailsWith(GS_CANCELLED, "step one"));
  EXPECT_FALSE(steps.contains("two"));
  EXPECT_THAT(run("then=name", 0), FailsWith(GS_CANCELLED, "interrupted"));

  gs_host_set_cancelled(host(), 0);
  EXPECT_EQ(run("then=name", 0), nullptr);
  EXPECT_EQ(steps["two"]["text"], "b");
}

TEST(HostOptions, MayBeAbsentShorterOrLonger) {
  const auto folder_count = [](const gs_host_options* options) {
    const gs_host* host = nullptr;
    Check(gs_host_create(options, &host));
    EXPECT_TRUE(std::filesystem::equivalent(host->executable_path, kCommand));
    size_t count = 0;
    while (host->plugin_folders[count] != nullptr) ++count;
    gs_host_destroy(host);
    return count;
  };
  gs_host_options twice[2] = {{.flags = GS_HOST_ONLY_GIVEN_FOLDERS}};
  EXPECT_THROW(folder_count(twice), Error);
  twice[0].struct_size = offsetof(gs_host_options, flags);
  EXPECT_EQ(folder_count(twice), folder_count(nullptr));
  EXPECT_GT(folder_count(twice), 0);
  twice[0].struct_size = sizeof(twice);
  EXPECT_EQ(folder_count(twice), 0);
}

}  // namespace
}  // namespace gs::testing
