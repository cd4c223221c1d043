#include "cache/compile_cache.hpp"

#include <algorithm>
#include <cctype>

#include "cache/environment.hpp"
#include "cache/program_codec.hpp"
#include "cache/soundness.hpp"
#include "support/options.hpp"

namespace gs::lowering {
namespace {

constexpr const char* kFolderOption = "ge.graph_compiler_cache_dir";
constexpr const char* kKeyOption = "ge.graph_key";
constexpr const char* kCompiledAnew =
    "the model is compiled anew, since its cache entry is unusable";
constexpr const char* kNotStored = "the model is not stored in the cache";

// It becomes part of file names.
std::string ReadUserKey(gs_options options) {
  constexpr size_t kLongest = 128;
  const std::string_view key = FindOption(options, kKeyOption);
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  Require(key.size() <= kLongest && std::ranges::all_of(key, is_allowed), "option ", kKeyOption,
          ": '", key, "' is not 1 to ", kLongest, " letters, digits, '_' or '-'");
  return std::string(key);
}

Bytes BytesOf(const std::string& text) { return std::as_bytes(std::span(text)); }

std::map<std::string, const Weight*> PackedWeightsOf(const CompiledGraphs& entries) {
  std::map<std::string, const Weight*> packed;
  for (const auto& entry : entries) {
    entry->ForEachWeight([&](const Weight& weight) {
      if (weight.packed) packed.emplace(weight.key, &weight);
    });
  }
  return packed;
}

}  // namespace

void AppendTo(std::string& text, GearSet gears) {
  text += StrCat(gears.count);
  for (const gs_shape& shape : gears.shapes) {
    text += StrCat(';', shape.rank, ':');
    for (const int64_t size : std::span(shape.sizes, std::min<size_t>(shape.rank, GS_MAX_RANK))) {
      text += StrCat(size, ',');
    }
  }
}

std::unique_ptr<CompileCache> CompileCache::Open(const Target& target, gs_options options,
                                                 const gs_model_source& source,
                                                 const ImportedModel& model, size_t thread_limit) {
  if (FindOption(options, kFolderOption).empty()) return nullptr;
  std::unique_ptr<CompileCache> cache(new CompileCache(target, options, thread_limit));
  std::unique_ptr<CompileCache> usable;
  cache->WarnIfFailing("caching is off", [&] {
    // Their context is beyond any key.
    RequireSupport(source.kernels == nullptr, "the model brings kernels of its own");
    cache->Identify(options, model, thread_limit);
    usable = std::move(cache);
  });
  return usable;
}

CompileCache::CompileCache(const Target& target, gs_options options, size_t thread_limit)
    : target_(target),
      user_key_(ReadUserKey(options)),
      weight_files_(static_cast<WeightFiles>(NumberOption<int>(options, "ge.externalWeight"))),
      folder_(std::string(FindOption(options, kFolderOption)), FileAccessOption(options),
              NumberOption<size_t>(options, "cache_limit_bytes"), thread_limit) {}

void CompileCache::Identify(gs_options options, const ImportedModel& model, size_t thread_limit) {
  environment_ = DigestOfEnvironment(target_, options);
  size_t own_files = model.files.size();
  if (const Provenance* source = model.provenance.get()) {
    // The keys of produced weights mean nothing without these.
    environment_ = DigestOf(StrCat(environment_, source->Fingerprint(), DigestOfReader(*source)));
    own_files -= source->files.size();
  }
  std::string text = StrCat(user_key_, ' ', environment_);
  for (const auto& file : std::span(model.files).first(own_files)) {
    text += StrCat(' ', file->DigestOfAll(thread_limit));
  }
  model_ = DigestOf(text);
  CollectSources(model.graph);
}

void CompileCache::CollectSources(const Graph& graph) {
  for (const Value& value : graph.values) {
    if (value.constant) sources_.emplace_back(value.constant);
  }
  for (const Node& node : graph.nodes) {
    for (const Body& body : node.bodies) CollectSources(body.graph);
  }
}

std::vector<ConstantPtr> CompileCache::LiveSources() const {
  std::vector<ConstantPtr> live(sources_.size());
  std::ranges::transform(sources_, live.begin(), [](const auto& source) { return source.lock(); });
  return live;
}

std::vector<Value> CompileCache::FindOutputs(std::span<const DeclaredPort> declared) {
  const CacheName name = NameOfSignature();
  std::vector<Value> outputs;
  if (!folder_.Has(name)) return outputs;
  const auto fits = [](const Value& output, const DeclaredPort& port) {
    return ElementBytes(output.type) > 0 && MayGive(port, output);
  };
  WarnIfFailing(kCompiledAnew, [&] {
    std::vector<Value> read = DecodeOutputs(folder_.Read({&name, 1})[0]->Part(0)->bytes());
    Require(std::ranges::equal(read, declared, fits), "its outputs are not the model's");
    outputs = std::move(read);
  });
  return outputs;
}

void CompileCache::StoreOutputs(std::span<const Value> outputs) {
  WarnIfFailing(kNotStored,
                [&] { folder_.Write({NameOfSignature(), {BytesOf(EncodeOutputs(outputs))}}); });
}

CacheName CompileCache::NameOfSignature() const { return {user_key_ + ".signature", model_}; }

CacheName CompileCache::NameOfNote() const {
  return {user_key_ + ".note", DigestOf(StrCat(model_, " note"))};
}

std::string CompileCache::FindNote() {
  const CacheName name = NameOfNote();
  std::string note;
  if (!folder_.Has(name)) return note;
  WarnIfFailing("the cache's note on the model is unusable", [&] {
    const ConstantPtr part = folder_.Read({&name, 1})[0]->Part(0);
    note.assign(reinterpret_cast<const char*>(part->bytes().data()), part->size());
  });
  return note;
}

void CompileCache::StoreNote(std::string_view note) {
  folder_.Write({NameOfNote(), {std::as_bytes(std::span(note))}});
}

CacheName CompileCache::NameFor(GearSet gears) const {
  return {user_key_ + (gears.count > 0 ? ".gears" : ".dynamic"),
          DigestOf(StrCat(model_, ' ', gears))};
}

// They depend on no model or key, so equal weights are stored once.
std::vector<CacheName> CompileCache::NamesOfWeightFiles(std::span<const std::string> keys) const {
  std::vector<CacheName> names;
  std::string all = StrCat(environment_);
  for (const std::string& key : keys) {
    all += StrCat('\n', key);
    if (weight_files_ != WeightFiles::kOneEach) continue;
    names.push_back({"weight", DigestOf(StrCat(environment_, ' ', key))});
  }
  if (weight_files_ == WeightFiles::kCombined && !keys.empty()) {
    names.push_back({"weights", DigestOf(all)});
  }
  return names;
}

CachedProgram CompileCache::FindProgram(GearSet gears, const gs_signature& signature,
                                        HostResourceCenter& resources) {
  const CacheName name = NameFor(gears);
  CachedProgram program;
  if (!folder_.Has(name)) return program;
  WarnIfFailing(kCompiledAnew, [&] {
    CachedProgram read = ReadProgram(name, resources);
    Require(read.entries.size() == std::max<size_t>(gears.count, 1), "it has other gears");
    for (const auto& entry : read.entries) RequireSignature(entry->graph(), signature);
    program = std::move(read);
  });
  return program;
}

void CompileCache::StoreProgram(const CacheName& name, const CompiledGraphs& entries) {
  WarnIfFailing(kNotStored, [&] { WriteProgram(name, entries); });
}

// An entry's parts are its plan, its packed weights unless they have files, and its constants.
CachedProgram CompileCache::ReadProgram(const CacheName& name, HostResourceCenter& resources) {
  const std::shared_ptr<const CacheFile> file = folder_.Read({&name, 1})[0];
  DecodedProgram decoded =
      DecodeProgram(file->Part(0)->bytes(), *file, LiveSources(), target_, resources);
  const std::vector<std::string>& keys = decoded.weight_keys;
  const CacheFolder::Files files = folder_.Read(NamesOfWeightFiles(keys));

  CachedProgram program{std::move(decoded.entries)};
  for (size_t i = 0; i < keys.size(); ++i) {
    switch (weight_files_) {
      case WeightFiles::kNone: program.weights[keys[i]] = file->Part(1 + i); break;
      case WeightFiles::kOneEach: program.weights[keys[i]] = files[i]->Part(0); break;
      case WeightFiles::kCombined: program.weights[keys[i]] = files[0]->Part(i); break;
    }
  }
  return program;
}

void CompileCache::WriteProgram(const CacheName& name, const CompiledGraphs& entries) {
  const std::map<std::string, const Weight*> packed = PackedWeightsOf(entries);
  std::vector<std::string> keys;
  keys.reserve(packed.size());
  for (const auto& [key, weight] : packed) keys.push_back(key);

  CacheDraft entry{name, {Bytes()}};
  std::vector<CacheDraft> weight_files;
  for (const CacheName& each : NamesOfWeightFiles(keys)) weight_files.push_back({each});
  std::vector<AlignedBytes> downloads(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    CacheDraft& home = weight_files_ == WeightFiles::kNone
                           ? entry
                           : weight_files[weight_files_ == WeightFiles::kOneEach ? i : 0];
    home.parts.push_back(packed.at(keys[i])->ReadLoaded(downloads[i]));
  }
  const std::string plan = EncodeProgram(entries, keys, LiveSources(), target_, entry.parts);
  entry.parts[0] = BytesOf(plan);
  folder_.Write(entry, weight_files);
}

void CompileCache::WarnIfFailing(const char* consequence, const std::function<void()>& work) const {
  if (const OwnedStatus failure(Guard(work)); failure) {
    target_.devices().host().Log(GS_LOG_WARNING, consequence, ": ", failure->message);
  }
}

}  // namespace gs::lowering
