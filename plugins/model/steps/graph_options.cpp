// From the options that the model steps share to the graph manager's.
#include "steps/graph_options.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/io/files.hpp"
#include "steps/byte_size.hpp"
#include "steps/cpu_share.hpp"
#include "tensors/open_sizes.hpp"

namespace gs::model {
namespace {

constexpr std::pair<const char*, const char*> kTextOptions[] = {
    {"input_shape", "ge.inputShape"},
    {"dynamic_dims", "ge.dynamicDims"},
    {"dynamic_batch_size", "ge.dynamicBatchSize"},
    {"dynamic_image_size", "ge.dynamicImageSize"},
    {"input_format", "input_format"},
    {"input_shape_range", "input_shape_range"},
    {"opp_kernel", "opp_kernel"},
    {"backend", "backend"}};

constexpr const char* kGearLists[] = {"gears", "ge.dynamicDims", "ge.dynamicBatchSize",
                                      "ge.dynamicImageSize"};

// Entries are told apart by their content, so one key serves every model, wherever its file lies.
constexpr const char* kDefaultCacheKey = "model";

// One that exists keeps its mode.
void MakePrivateFolder(const std::string& path) {
  const std::string folder = WithoutTrailingSlashes(path);
  MakeFolder(FolderOf(folder));
  if (mkdir(folder.c_str(), S_IRWXU) != 0) MakeFolder(folder);  // Which tells why, if it matters.
}

void AddResourceOptions(const StepCall& call, size_t ranks_on_same_cpus, OptionList& options) {
  const size_t streams = call.Has("streams") ? call.Integer("streams") : 1;
  if (call.Has("streams")) options.emplace_back("streams", StrCat(streams));
  if (call.Has("threads")) {
    options.emplace_back("threads", StrCat(call.Integer("threads")));
  } else if (ranks_on_same_cpus > 1 || streams > 1) {
    options.emplace_back("threads", StrCat(DefaultThreads(ranks_on_same_cpus, streams)));
  }
  if (call.Has("memory_limit")) {
    options.emplace_back("memory_limit_bytes", StrCat(BytesOption(call, "memory_limit")));
  }
  if (call.Flag("map_weights")) options.emplace_back("map_weights", "1");
  if (call.Has("cache")) {
    MakePrivateFolder(call.Text("cache"));
    options.emplace_back("ge.graph_compiler_cache_dir", call.Text("cache"));
    options.emplace_back("ge.graph_key", kDefaultCacheKey);
  }
}

// It has no size to name, but -1 may stand for a fixed one too. Such a gear's sizes start at 1.
OptionList GearOfFixedModel(Ports inputs) {
  std::string pattern;
  std::vector<int64_t> sizes;
  for (const gs_port* port : inputs) {
    const std::vector<int> open(port->shape.rank, -1);
    pattern += fmt::format("{}:{};", port->name, fmt::join(open, ","));
    sizes.insert(sizes.end(), begin(port->shape), end(port->shape));
  }
  if (sizes.empty() || std::ranges::min(sizes) == 0) return {};
  return {{"ge.inputShape", pattern}, {"ge.dynamicDims", fmt::format("{}", fmt::join(sizes, ","))}};
}

}  // namespace

OptionList GraphOptions(const StepCall& call, const OptionList& extra, size_t ranks_on_same_cpus) {
  OptionList options = extra;
  for (const auto& [flag, name] : kTextOptions) {
    if (call.Has(flag)) options.emplace_back(name, call.Text(flag));
  }
  if (call.Has("gear")) {
    options.emplace_back("gears", fmt::format("{}", fmt::join(call.Texts("gear"), ";")));
  }
  if (call.Has("prefer")) {
    options.emplace_back("prefer", fmt::format("{}", fmt::join(call.Texts("prefer"), ",")));
  }
  AddResourceOptions(call, ranks_on_same_cpus, options);
  std::ranges::move(NamedValues(call, "option"), std::back_inserter(options));

  if (call.Flag("no_fallback")) {
    Require(HasGears(options) || call.Flag("gears_from_data"),
            "--no-fallback leaves nothing to run on; add a --gear");
    options.emplace_back("ge.compileHybridMode", "0");
  } else if (HasGears(options)) {
    options.emplace(options.begin(), "ge.compileHybridMode", "1");  // First, so --option wins.
  }
  return options;
}

OptionList NamedValues(const StepCall& call, const char* option) {
  OptionList values;
  for (const std::string& text : call.Texts(option)) {
    const size_t equals = text.find('=');
    Require(equals != std::string::npos && equals > 0, "the option '", text,
            "' should be NAME=VALUE");
    values.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  return values;
}

bool HasGears(const OptionList& options) {
  const OptionView view(options);
  return std::ranges::any_of(
      kGearLists, [&](const char* name) { return !FindOption(view.get(), name).empty(); });
}

OptionList GearsFor(Ports inputs, const std::vector<std::vector<gs_shape>>& requests) {
  const OpenAxes axes(inputs);
  if (axes.empty()) return GearOfFixedModel(inputs);
  std::vector<std::string> gears;
  for (const std::vector<gs_shape>& shapes : requests) {
    std::string gear = axes.Text(axes.SizesOf(shapes));
    if (std::ranges::count(gears, gear) == 0) gears.push_back(std::move(gear));
  }
  return {{"gears", fmt::format("{}", fmt::join(gears, ";"))}};
}

}  // namespace gs::model
