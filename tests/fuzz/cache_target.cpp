// An entry of the compile cache. Only the build that wrote an entry reads it, so an input is not
// the entry: it is a list of edits to a real one, whose checksum is then made right.
//
// A task's kernel and parameters, which only the kernel understands, are left alone, and nothing
// runs. Whoever can forge those is trusted; see docs/reference/compile-cache.md.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <cstring>
#include <deque>

#include "cache/cache_file.hpp"
#include "compile_cache.pb.h"
#include "fuzz/lowering.hpp"
#include "gearshift/io/files.hpp"
#include "support/temp_dir.hpp"

namespace gs::fuzz {
namespace {

class PlanEditor {
 public:
  explicit PlanEditor(FuzzedDataProvider& edits) : edits_(edits) {}

  void Edit(stored::Program& program) {
    switch (Below(8)) {
      case 0: return EditList(*program.mutable_constants());
      case 1: return EditList(*program.mutable_packed_weights());
      default: return EditList(*program.mutable_entries());
    }
  }

  void Edit(stored::Signature& signature) { EditList(*signature.mutable_outputs()); }

 private:
  int Below(int bound) { return edits_.ConsumeIntegralInRange(0, bound - 1); }

  int64_t Number() {
    const int choice = Below(256);
    return choice < std::ssize(kEdgeNumbers) ? kEdgeNumbers[choice] : choice % 64;
  }

  // Mostly it edits one item; otherwise it drops, repeats or moves one.
  template <typename Field>
  void EditList(Field& field) {
    if (field.empty()) return Edit(*field.Add());
    const int at = Below(field.size());
    switch (Below(16)) {
      case 1: field.erase(field.begin() + at); return;
      case 2: {
        const auto copy = field[at];
        *field.Add() = copy;
        return;
      }
      case 3: return field.SwapElements(at, Below(field.size()));
      default: return Edit(field[at]);
    }
  }

  void Edit(int64_t& number) { number = Number(); }
  void Edit(std::string& text) { text.resize(Below(64)); }

  void Edit(stored::Constant& constant) {
    if (Below(2) == 0) return constant.set_source(Number());
    constant.set_part(Number());
  }

  void Edit(stored::TensorType& type) {
    if (Below(4) == 0) return type.set_type(static_cast<int32_t>(Number()));
    EditList(*type.mutable_sizes());
  }

  void Edit(stored::Graph& graph) {
    switch (Below(8)) {
      case 0: return EditList(*graph.mutable_inputs());
      case 1: return EditList(*graph.mutable_outputs());
      case 2:
      case 3: return EditList(*graph.mutable_values());
      default: return EditList(*graph.mutable_nodes());
    }
  }

  void Edit(stored::Value& value) {
    switch (Below(4)) {
      case 0: return value.set_constant(Number());
      case 1: return value.set_on_accelerator(true);
      default: return Edit(*value.mutable_type());
    }
  }

  void Edit(stored::Node& node) {
    switch (Below(12)) {
      case 0: return EditList(*node.mutable_inputs());
      case 1: return EditList(*node.mutable_outputs());
      case 2: return EditList(*node.mutable_attributes());
      case 3: return EditList(*node.mutable_tasks());
      case 4: return node.set_opset(Number());
      case 5: return node.set_on_host(!node.on_host());
      case 6: return node.set_stream(Number());
      case 7: return node.set_transfer(static_cast<int32_t>(Number()));
      case 8: return Edit(*node.mutable_name());
      case 9: return Edit(*node.mutable_op());
      default: return EditList(*node.mutable_bodies());
    }
  }

  void Edit(stored::Attribute& attribute) {
    switch (Below(5)) {
      case 0: return attribute.set_kind(Below(10));
      case 1: return Edit(*attribute.mutable_name());
      case 2: return EditList(*attribute.mutable_strings());
      case 3: return Edit(*attribute.mutable_tensor());
      default: return EditList(*attribute.mutable_ints());
    }
  }

  void Edit(stored::Task& task) {
    switch (Below(3)) {
      case 0: return task.set_stream(Number());
      case 1: return task.set_part(Number());
      default: return task.set_part_count(Number());
    }
  }

  void Edit(stored::Body& body) {
    if (Below(8) == 1) return body.set_first_capture(Number());
    Edit(*body.mutable_graph());
  }

  FuzzedDataProvider& edits_;
};

// A file of the cache, as it was first written.
class OriginalEntry {
 public:
  explicit OriginalEntry(std::string path)
      : path_(std::move(path)), file_(testing::ReadFile(path_)) {
    constexpr size_t kIdentityOffset = 16;
    std::memcpy(&identity_, &file_[kIdentityOffset], sizeof(identity_));
    read_ = std::make_shared<lowering::CacheFile>(path_, identity_, lowering::FileAccess::kCopy);
  }

  template <typename Message>
  void WriteEdited(FuzzedDataProvider& edits) const {
    if (edits.ConsumeIntegralInRange(0, 15) == 1) return WriteDamaged(edits);
    std::vector<lowering::Bytes> parts = read_->AllParts();
    Message message;
    message.ParseFromArray(parts[0].data(), static_cast<int>(parts[0].size()));
    while (edits.remaining_bytes() > 0) PlanEditor(edits).Edit(message);
    const std::string plan = message.SerializeAsString();
    parts[0] = std::as_bytes(std::span(plan));
    lowering::CacheFile::Write(path_, identity_, parts, 1);
  }

  void Restore() const { testing::WriteFile(path_, file_); }

 private:
  // In the header and the table of sizes, or by cutting it short.
  void WriteDamaged(FuzzedDataProvider& edits) const {
    std::string file = file_;
    while (edits.remaining_bytes() > 2) {
      const size_t at = edits.ConsumeIntegral<uint8_t>() % file.size();
      file[at] = edits.ConsumeIntegral<char>();
    }
    file.resize(file.size() - edits.ConsumeIntegral<uint16_t>() % file.size());
    testing::WriteFile(path_, file);
  }

  std::string path_;
  std::string file_;
  lowering::Digest identity_;
  std::shared_ptr<const lowering::CacheFile> read_;
};

// Opening hashes this program, which is slow, so the model stays open for edits of its programs.
class CachedModel {
 public:
  CachedModel(std::string path, const char* streams) : path_(std::move(path)), streams_(streams) {
    model_ = Open();
    gear_ = ShapesWith(2, model_);
    Load(Compile(model_, {}));
    Load(Compile(model_, gear_));
    for (const std::string& name : ListFolder(folder_.path()))
      entries_.emplace_back(folder_ / name);
    if (entries_.size() != kEntryCount) Report(path_ + " is not stored in the cache");
  }

  void ReadEdited(FuzzedDataProvider& edits) {
    const int choice = edits.ConsumeIntegral<uint8_t>();
    if (choice == 255) {
      entries_[kSignature].WriteEdited<stored::Signature>(edits);
      if (!Attempt([&] { Open(); })) Report("a damaged signature fails the model");
      return entries_[kSignature].Restore();
    }
    const size_t entry = choice % 2 == 0 ? kDynamic : kGear;
    entries_[entry].WriteEdited<stored::Program>(edits);
    const Handle<gs_program> program =
        Compile(model_, std::span(gear_).first(entry == kGear ? gear_.size() : 0));
  }

 private:
  enum { kDynamic, kGear, kSignature, kEntryCount };  // In the order of their names.

  Handle<gs_model> Open() const {
    return OpenModel({sizeof(gs_model_source), path_.c_str()},
                     {{"ge.graph_compiler_cache_dir", folder_.path()},
                      {"ge.graph_key", "fuzz"},
                      {"ge.externalWeight", "0"},
                      {"streams", streams_}});
  }

  testing::TempDir folder_;
  std::string path_;
  const char* streams_;
  Handle<gs_model> model_{nullptr, nullptr};
  std::vector<gs_shape> gear_;
  std::vector<OriginalEntry> entries_;
};

// Those in the folder that GEARSHIFT_FUZZ_MODELS names.
std::deque<CachedModel> CacheModels() {
  const char* folder = std::getenv("GEARSHIFT_FUZZ_MODELS");
  std::deque<CachedModel> models;
  const OwnedStatus failure(Guard([&] {
    Require(folder != nullptr, "GEARSHIFT_FUZZ_MODELS is not set");
    for (const std::string& name : ListFolder(folder)) {
      for (const char* streams : {"1", "2"})
        models.emplace_back(StrCat(folder, '/', name), streams);
    }
  }));
  if (failure) Report(failure->message);
  return models;
}

void ReadEditedEntry(std::string_view input) {
  static std::deque<CachedModel> models = CacheModels();
  FuzzedDataProvider edits(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  models[edits.ConsumeIntegral<uint8_t>() % models.size()].ReadEdited(edits);
}

const Target kCacheTarget(ReadEditedEntry);

}  // namespace
}  // namespace gs::fuzz
