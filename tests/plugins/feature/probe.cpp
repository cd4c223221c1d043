// backend.probe: an asynchronous backend whose answer to the feature query is set by the
// environment. It has one kernel, org.example's Scale(x) = factor * x, which takes delay_ms.
//
//   PROBE_RECORDS  Records, one a line, with '|' between the fields. A long field is unterminated.
//   PROBE_QUERY    missing, unsupported, failed or null; otherwise it succeeds
//   PROBE_BYTES    The size of a record
//   PROBE_NAME     A feature that the plugin registers (Extra), at PROBE_VERSION (1)
#include <chrono>
#include <cstring>
#include <sstream>

#include "gearshift/cpp/host_stream.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpp/plugin.hpp"
#include "gearshift/feature.h"

GS_MANIFEST(R"({"name": "probe", "version": "1.0.0", "abi": 1, "features": [
  {"name": "backend.probe", "version": "1.0", "interface": "gearshift.backend/1"},
  {"name": "operators.probe", "version": "1.0", "interface": "gearshift.operators/1"},
  {"name": "optional_feature.probe", "version": "1.0",
   "interface": "gearshift.optional_feature/1"}]})");

namespace {

std::string Setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::string RecordBytes(const std::string& line, size_t record_bytes) {
  std::istringstream fields(line);
  std::string record;
  for (const size_t size : {64, 16, 16, 16, 16, 128}) {
    std::string field;
    std::getline(fields, field, '|');
    field.resize(size);
    record += field;
  }
  record.resize(record_bytes, '!');
  return record;
}

gs_status* Query(void* /*self*/, const gs_feature_record** out_records, size_t* out_count,
                 size_t* out_record_bytes) {
  return gs::Guard([&] {
    gs::Require(*out_records == nullptr && *out_count == 0, "the outputs were not cleared");
    const std::string outcome = Setting("PROBE_QUERY");
    gs::RequireSupport(outcome != "unsupported", "not on this chip");
    if (outcome == "failed") gs::Fail(GS_IO_ERROR, "the driver is away");
    *out_record_bytes = std::stoul(Setting("PROBE_BYTES", "256"));
    thread_local std::string records;
    records.clear();
    std::istringstream lines(Setting("PROBE_RECORDS"));
    for (std::string line; std::getline(lines, line); ++*out_count) {
      records += RecordBytes(line, *out_record_bytes);
    }
    if (outcome != "null") *out_records = reinterpret_cast<gs_feature_record*>(records.data());
  });
}

template <typename Work>
gs_status* Queue(gs_stream* stream, const Work& work) {
  return gs::Guard([&] {
    gs::HostStream::From(stream).Enqueue([work]() -> gs_status* {
      work();
      return nullptr;
    });
  });
}

const gs_backend& Backend() {
  static const gs_backend kTable = gs::WithHostStreams({
      .struct_size = sizeof(gs_backend),
      .open = [](void* self, gs_options, gs_device** out) -> gs_status* {
        *out = static_cast<gs_device*>(self);
        return nullptr;
      },
      .close = [](gs_device*) {},
      .allocate = [](gs_device*, size_t bytes,
                     void** out) { return gs::Guard([&] { *out = new std::byte[bytes]; }); },
      .release = [](gs_device*, void* handle, size_t) { delete[] static_cast<std::byte*>(handle); },
      .upload =
          [](gs_stream* stream, const void* source, size_t bytes, gs_memory target) {
            return Queue(stream, [=] { std::memcpy(gs_memory_address(target), source, bytes); });
          },
      .download =
          [](gs_stream* stream, gs_memory source, size_t bytes, void* target) {
            return Queue(stream, [=] { std::memcpy(target, gs_memory_address(source), bytes); });
          },
      .max_streams = [](gs_device*) -> size_t { return 2; },
      .query_features = Setting("PROBE_QUERY") == "missing" ? nullptr : Query,
  });
  return kTable;
}

struct ScaleShape {
  void Infer(gs::Node node) const { node.SetOutput(0, node.input(0).type, node.input(0).shape); }
};

class ScaleKernel {
 public:
  explicit ScaleKernel(gs::Node node)
      : factor_(node.Float("factor", 1)), delay_(node.Int("delay_ms", 0)) {}

  void Run(const gs::Launch& launch) const {
    const auto x = gs::Elements<const float>(launch.input(0));
    const auto y = gs::Elements<float>(launch.output(0));
    gs::Check(Queue(launch.stream(), [x, y, *this] {
      std::this_thread::sleep_for(delay_);
      for (size_t i = 0; i < x.size(); ++i) y[i] = factor_ * x[i];
    }));
  }

 private:
  float factor_;
  std::chrono::milliseconds delay_;
};

void AddScale(gs::OperatorSet& set) {
  set.AddOperator<ScaleShape>("org.example", "Scale");
  set.AddKernel<ScaleKernel>("probe", "org.example", "Scale");
}

const gs_optional_feature& Registration() {
  static const std::string kName = Setting("PROBE_NAME", "Extra");
  static const gs_optional_feature kFeature{sizeof(kFeature), kName.c_str(),
                                            std::stoul(Setting("PROBE_VERSION", "1"))};
  return kFeature;
}

}  // namespace

GS_PLUGIN({"backend.probe", GS_BACKEND_ID, &Backend()},
          {"operators.probe", GS_OPERATORS_ID, &gs::OperatorTable<AddScale>()},
          {"optional_feature.probe", GS_OPTIONAL_FEATURE_ID, &Registration()})
