// Load readers, on the user's samples, on damaged copies of them and on files of no format.
#include <cmath>

#include "gearshift/io/files.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

constexpr size_t kHeadBytes = 64 << 10;
constexpr size_t kMaxSampleBytes = 64 << 20;
constexpr const char* kSampleKind = "a file or folder that it reads";

// Like the importer's sink, it refuses what is wrong, and the reader passes that on.
class Audit : public gs_load_sink {
 public:
  explicit Audit(bool cancels = false)
      : gs_load_sink{sizeof(gs_load_sink), Begin, Add, Place, Warn, Progress}, cancels_(cancels) {}

  size_t findings() const { return findings_; }

 private:
  static gs_status* Take(const gs_load_sink* sink, const auto& check) {
    const auto& audit = *static_cast<const Audit*>(sink);
    return Guard([&] {
      if (audit.cancels_) Fail(GS_CANCELLED, "interrupted");
      check(audit);
    });
  }

  static gs_status* Begin(const gs_load_sink* sink, const gs_load_shape* given) {
    return Take(sink, [&](const Audit& audit) {
      const gs_load_shape shape = ReadStruct(given);
      Require(shape.layer_count > 0 && shape.column_count > 0 &&
                  shape.column_count <= GS_MAX_LOAD_CELLS / shape.layer_count,
              "a load of ", shape.layer_count, " layers and ", shape.column_count, " columns");
      audit.cells_ = shape.layer_count * shape.column_count;
    });
  }

  static gs_status* Add(const gs_load_sink* sink, const double* load) {
    return Take(sink, [&](const Audit& audit) {
      Require(audit.cells_ > 0, "add_window came before begin_load");
      for (const double value : std::span(load, audit.cells_)) {
        Require(std::isfinite(value) && value >= 0, "a window holds ", value);
      }
      ++audit.findings_;
    });
  }

  static gs_status* Place(const gs_load_sink* sink, const char* /*stage*/,
                          const gs_placement* placement) {
    return Take(sink, [&](const Audit& audit) {
      RequireStruct(placement);
      ++audit.findings_;
    });
  }

  static void Warn(const gs_load_sink* /*sink*/, const char* /*message*/) {}

  static gs_status* Progress(const gs_load_sink* sink, double fraction) {
    return Take(sink, [&](const Audit& /*audit*/) {
      Require(fraction >= 0 && fraction <= 1, "it reports a progress of ", fraction);
    });
  }

  bool cancels_;
  mutable size_t cells_ = 0;
  mutable size_t findings_ = 0;
};

class Source {
 public:
  Source(const Subject& subject, std::string path)
      : reader_(subject.As<gs_load_reader>()),
        path_(std::move(path)),
        is_file_(IsFile(path_)),
        content_(is_file_ ? ReadFile(path_, kMaxSampleBytes) : "") {}

  static Source Written(const Subject& subject, std::string_view content) {
    const std::string path = StrCat(subject->scratch_folder, "/sample");
    ReplaceFile(path, {content});
    return {subject, path};
  }

  const std::string& content() const { return content_; }

  int32_t Certainty() const {
    const gs_load_source source = View();
    return reader_->recognize(reader_.self, &source);
  }

  gs_status* Read(const Audit& audit) const {
    const gs_load_source source = View();
    return reader_->read(reader_.self, &source, &audit);
  }

 private:
  gs_load_source View() const {
    return {sizeof(gs_load_source), path_.c_str(), is_file_ ? content_.data() : nullptr,
            std::min(content_.size(), kHeadBytes), /*recorded_under=*/""};
  }

  Feature<gs_load_reader> reader_;
  std::string path_;
  bool is_file_;
  std::string content_;
};

// It would hide the readers after it.
void LeavesOtherFilesAlone(Subject& subject) {
  const auto leaves = [&](const Source& source, const std::string& what) {
    subject.Note(what);
    Require(source.Certainty() < GS_RECOGNIZED, "it is sure that it can read this");
    subject.Note("");
  };
  leaves(Source(subject, subject->scratch_folder), "an empty folder");
  for (const size_t bytes : {0, 1, 7, 300, 100000}) {
    leaves(Source::Written(subject, subject.DrawBytes(bytes)), StrCat(bytes, " random bytes"));
  }
}

void ReadsItsSamples(Subject& subject) {
  for (const char* path : subject.Samples(kSampleKind)) {
    subject.Note(path);
    const Source source(subject, path);
    Require(source.Certainty() > GS_NOT_RECOGNIZED, "it does not recognize this");
    const Audit audit;
    Check(source.Read(audit));
    Require(audit.findings() > 0, "it found neither a window nor a placement");
    Require(CodeOf(source.Read(Audit(/*cancels=*/true))) == GS_CANCELLED,
            "it did not pass on a failure of the sink");
    subject.Note("");
  }
}

// Any answer will do, as long as one comes.
void SurvivesDamage(Subject& subject) {
  constexpr int kCopies = 40;
  int copies = 0;
  for (const char* path : subject.Samples(kSampleKind)) {
    const std::string whole = Source(subject, path).content();
    for (int i = 0; i < kCopies && !whole.empty(); ++i) {
      const size_t place = subject.Draw(0, whole.size() - 1);
      const bool is_cut = i % 2 == 0;
      subject.Note(path, is_cut ? ", cut" : ", changed", " at byte ", place);
      const Source damaged = Source::Written(
          subject,
          whole.substr(0, place) + (is_cut ? "" : subject.DrawBytes(1) + whole.substr(place + 1)));
      if (damaged.Certainty() <= GS_NOT_RECOGNIZED) continue;
      CodeOf(damaged.Read(Audit()));
      ++copies;
    }
  }
  subject.Note(copies, " copies");
  if (copies == 0 && subject->sample_count > 0)
    subject.Skip("no sample is a file whose damaged copies it takes for its own");
}

}  // namespace

Suite LoadReaderSuite() {
  static constexpr gs_check kChecks[] = {
      MakeCheck<LeavesOtherFilesAlone>(GS_LOAD_READER_ID, "other files"),
      MakeCheck<ReadsItsSamples>(GS_LOAD_READER_ID, "samples"),
      MakeCheck<SurvivesDamage>(GS_LOAD_READER_ID, "damage")};
  return kChecks;
}

}  // namespace gs::conformance
