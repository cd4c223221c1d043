#include "models/settings.hpp"

#include <algorithm>
#include <fstream>

#include "gearshift/io/files.hpp"
#include "gearshift/io/printable.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxNameBytes = 256;

// A hub id is its own name. Of a path there stays the last part, without a model's extension.
std::string DefaultName(const std::string& path) {
  if (!path.starts_with('/')) return path;
  std::string name = BaseName(path);
  for (const std::string_view extension : {".onnx", ".ort", ".gguf"}) {
    if (name.ends_with(extension)) return name.substr(0, name.size() - extension.size());
  }
  return name;
}

// An ONNX file has no mark of its own, so it is any file that is not a checkpoint's.
bool IsOnnx(const std::string& path) {
  if (path.ends_with(".onnx") || path.ends_with(".ort")) return true;
  if (!IsFile(path) || path.ends_with(".gguf") || path.ends_with(".safetensors")) return false;
  std::string mark(4, '\0');
  std::ifstream(path, std::ios::binary).read(mark.data(), std::ssize(mark));
  return mark != "GGUF";
}

OptionList StepOptionsOf(const StepCall& call, bool is_onnx) {
  OptionList options = is_onnx ? OptionList() : OptionsFor(call, "text.engine");
  std::ranges::move(OptionsFor(call, "hybrid.manager"), std::back_inserter(options));
  if (is_onnx) {
    std::erase_if(options, [](const auto& each) { return each.first.starts_with("checkpoint."); });
  }
  return options;
}

void AddGear(ModelSettings& model, const std::string& gear) {
  const std::string others(FindOption(OptionView(model.options).get(), "gears"));
  model.options.emplace_back("gears", others.empty() ? gear : StrCat(others, ';', gear));
}

double HeartbeatSeconds(const StepCall& call) {
  constexpr double kLongest = 10;
  const OptionList options = OptionsFor(call, "distributed.expert_parallel");
  const auto deadline = OptionalNumber<double>(OptionView(options).get(), "deadline");
  return deadline ? std::min(*deadline / 4, kLongest) : kLongest;
}

// The host has made a path absolute if anything lies there.
ModelSettings ReadModel(const StepCall& call, const std::string& text) {
  const size_t equals = text.starts_with('/') ? std::string::npos : text.find('=');
  ModelSettings model{.path = equals == std::string::npos ? text : text.substr(equals + 1)};
  model.name = equals == std::string::npos ? DefaultName(text) : text.substr(0, equals);
  model.is_onnx = IsOnnx(model.path);
  const bool is_utf8 = Json::parse(JsonText(model.name)) == model.name;
  Require(!model.name.empty() && model.name.size() <= kMaxNameBytes && is_utf8 &&
              Printable(model.name) == model.name,
          "'", text, "': a model's name is 1 to ", kMaxNameBytes,
          " bytes of printable UTF-8; write NAME=MODEL");
  model.max_queue = call.Integer("max_queue");
  model.rebalances = !call.Flag("no_rebalance");
  if (call.Has("max_moves")) model.max_moves = call.Integer("max_moves");
  model.heartbeat_seconds = HeartbeatSeconds(call);
  model.options = StepOptionsOf(call, model.is_onnx);
  if (model.is_onnx) {
    model.max_batch = call.Integer("max_batch");
    for (const std::string& gear : call.Texts("gear")) AddGear(model, gear);
  }
  return model;
}

// The flags that people know, where the runtime calls the option otherwise.
std::string RuntimeName(const std::string& name) {
  if (name == "weights" || name == "context" || name == "kv_type") return "checkpoint." + name;
  return name == "memory_limit" ? "memory_limit_bytes" : name;
}

void SetOption(ModelSettings& model, const std::string& name, const std::string& value) {
  const auto count = [&](size_t least) {
    const OptionList one = {{name, value}};
    return FindNumberOption<size_t>(OptionView(one).get(), name, least, 1000000).value_or(least);
  };
  Require(model.is_onnx || (name != "max_batch" && name != "gear"), name, " is for ONNX models");
  if (name == "max_queue") {
    model.max_queue = count(1);
  } else if (name == "max_batch") {
    model.max_batch = count(0);
  } else if (name == "gear") {
    AddGear(model, value);
  } else {
    model.options.emplace_back(RuntimeName(name), value);
  }
}

// A name may hold colons, as a hub id does, but no equals sign.
void ApplyModelOption(std::vector<ModelSettings>& models, const std::string& text) {
  const size_t equals = text.find('=');
  const size_t colon = text.rfind(':', equals);
  Require(equals != std::string::npos && colon != std::string::npos, "expected NAME:OPTION=VALUE");
  const std::string name = text.substr(0, colon);
  const auto model = std::ranges::find(models, name, &ModelSettings::name);
  Require(model != models.end(), "no model is named '", name, "'");
  std::string option = text.substr(colon + 1, equals - colon - 1);
  std::ranges::replace(option, '-', '_');
  SetOption(*model, option, text.substr(equals + 1));
}

// Each cache of keys and values takes a share of the memory that is free.
void ShareMemory(std::vector<ModelSettings>& models) {
  const auto checkpoints = std::ranges::count(models, false, &ModelSettings::is_onnx);
  for (ModelSettings& model : models) {
    if (model.is_onnx || checkpoints == 1) continue;
    model.options.emplace(model.options.begin(), "neighbours", StrCat(checkpoints - 1));
  }
}

}  // namespace

std::vector<ModelSettings> ReadModelSettings(const StepCall& call) {
  std::vector<ModelSettings> models;
  for (const std::string& text : call.Texts("model")) {
    ModelSettings model = ReadModel(call, text);
    Require(std::ranges::count(models, model.name, &ModelSettings::name) == 0,
            "two models are named '", model.name, "'; give each its own, as NAME=MODEL");
    models.push_back(std::move(model));
  }
  Require(std::ranges::any_of(models, &ModelSettings::is_onnx) ||
              (!call.Has("max_batch") && !call.Has("gear")),
          "--max-batch and --gear are for ONNX models; a checkpoint has --max-sequences");
  Require(models.size() == 1 || !call.Has("profile"), "--profile takes a single model");
  Require(models.size() == 1 || !call.Has("record_load"), "--record-load takes a single model");
  for (const std::string& text : call.Texts("model_option")) {
    WithContext([&] { ApplyModelOption(models, text); }, "--model-option ", text);
  }
  ShareMemory(models);

  // A mistake is then told before a download or a compilation.
  for (const ModelSettings& model : models) {
    const char* owner = model.is_onnx ? "hybrid.manager@1" : "text.engine";
    WithContext([&] { CheckedOptions(call.host(), owner, OptionView(model.options).get()); },
                model.name);
  }
  return models;
}

}  // namespace gs::serve
