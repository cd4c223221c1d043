// Finds the reader for a file or folder, and reads it into a temporary store.
#include "store/read_source.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>

#include "gearshift/io/printable.hpp"
#include "store/checks.hpp"
#include "store/import_sink.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kSourceHeadBytes = 64 << 10;

// Nothing for a folder.
std::optional<std::string> HeadOfSource(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    Fail(GS_NOT_FOUND, path, ": ", std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) return std::nullopt;
  // The reader opens it again, and a pipe would have lost its head by then.
  Require(S_ISREG(status.st_mode), path, ": this is neither a file nor a folder");

  std::ifstream file(path, std::ios::binary);
  Require(file.is_open(), path, ": cannot read the file: ", std::generic_category().message(errno));
  std::string head(kSourceHeadBytes, '\0');
  head.resize(static_cast<size_t>(file.read(head.data(), std::ssize(head)).gcount()));
  Require(!head.empty(), path, ": the file is empty");
  return head;
}

struct NamedReader {
  std::string name;
  Feature<gs_load_reader> feature;

  // As --reader takes it.
  std::string short_name() const { return name.substr(name.find('.') + 1); }
  std::string Listing() const { return StrCat("\n  ", short_name(), ": ", feature->description); }
};

// A plugin that does not load must not take the other formats with it.
std::vector<NamedReader> AcquireReaders(Host host) {
  std::vector<NamedReader> readers;
  for (const std::string& name : host.FeatureNames(GS_LOAD_READER_ID)) {
    try {
      const auto feature = host.Acquire<gs_load_reader>(name, nullptr, GS_LOAD_READER_ID);
      readers.push_back({name, feature});
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, name, " is left out: ", error.what());
    }
  }
  return readers;
}

NamedReader ReaderNamed(Host host, const std::string& name) {
  std::string formats;
  for (const NamedReader& reader : AcquireReaders(host)) {
    if (name == reader.name || name == reader.short_name()) return reader;
    formats += reader.Listing();
  }
  Fail(GS_INVALID_ARGUMENT, "--reader: there is no reader '", Printable(name),
       "'. There are:", formats);
}

NamedReader ChooseReader(Host host, const gs_load_source& source) {
  const std::vector<NamedReader> readers = AcquireReaders(host);
  const NamedReader* surest = nullptr;
  const NamedReader* as_sure = nullptr;
  int32_t best = GS_NOT_RECOGNIZED;
  std::string formats;
  for (const NamedReader& reader : readers) {
    formats += reader.Listing();
    const int32_t certainty = reader.feature->recognize(reader.feature.self, &source);
    if (certainty == best) as_sure = &reader;
    if (certainty <= best) continue;
    best = certainty;
    surest = &reader;
    as_sure = nullptr;
  }
  if (surest == nullptr) {
    Fail(GS_UNSUPPORTED, source.path, ": no reader recognises this ",
         source.head == nullptr ? "folder" : "file",
         ". These can be read, and --reader names one:", formats);
  }
  if (as_sure != nullptr && source.head == nullptr) {
    Fail(GS_INVALID_ARGUMENT, source.path,
         ": this folder holds more than one kind of dump; give the path of one, or its --reader:",
         surest->Listing(), as_sure->Listing());
  }
  return *surest;
}

// A reader that has no use for a statement passes over it.
void CheckStatedFacts(const Dataset& dataset, const StatedFacts& stated) {
  if (!dataset.CanPlan()) return;
  Require(stated.placement_path().empty() || dataset.placement,
          "it counts experts, whatever their placement; leave out --recorded-under. To plan from a "
          "placement, give it with --from");
  Require(stated.experts == 0 || stated.experts == dataset.info.experts, "it has ",
          dataset.info.experts, " experts, but --experts is ", stated.experts);
}

}  // namespace

SourceContents ReadSource(Host host, const std::string& path, const Choice& choice,
                          const StatedFacts& stated) {
  CheckLabel(choice.label);
  if (!choice.stage.empty()) CheckStage(choice.stage);
  const std::optional<std::string> head = HeadOfSource(path);
  const gs_load_source source{sizeof(gs_load_source),
                              path.c_str(),
                              head ? head->data() : nullptr,
                              head ? head->size() : 0,
                              stated.recorded_under ? stated.recorded_under->c_str() : nullptr,
                              stated.ranks,
                              stated.experts,
                              stated.contents,
                              stated.zero_rows_are_dense,
                              stated.field.empty() ? nullptr : stated.field.c_str(),
                              stated.window_tokens};
  const NamedReader reader =
      stated.reader.empty() ? ChooseReader(host, source) : ReaderNamed(host, stated.reader);
  host.Log(GS_LOG_DEBUG, reader.name, " reads ", path);

  SourceContents contents{MakeTemporaryStore(), reader.name};
  ImportSink sink(host, *contents.store, path, choice);
  try {
    Check(reader.feature->read(reader.feature.self, &source, &sink));
    contents.warnings = sink.Finish();
    for (const Dataset& dataset : contents.store->Datasets()) CheckStatedFacts(dataset, stated);
  } catch (const Error& error) {
    // A reader names the file in its own errors, but may pass the sink's on as they are.
    if (std::string_view(error.what()).find(path) != std::string_view::npos) throw;
    Fail(error.code(), path, ": ", error.what());
  }
  return contents;
}

}  // namespace gs::hotspot
