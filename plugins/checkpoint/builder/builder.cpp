// Finds a checkpoint's architecture, and lends it the builder through the C interface.
#include "builder/builder.hpp"

#include <algorithm>

#include "builder/from_gguf.hpp"

namespace gs::checkpoint {
namespace {

Json SettingsOf(const Checkpoint& checkpoint) {
  if (checkpoint.is_gguf()) return SettingsFromGguf(checkpoint);
  Json settings = checkpoint.config();
  if (Json text = settings.value("text_config", Json()); text.is_object()) {
    text.erase("model_type");
    settings.update(text);
  }
  return settings;
}

// Makes a member of the table from a function that takes the Builder, and throws.
template <auto Function, typename... Arguments>
gs_status* Entry(gs_graph_builder* graph, Arguments... arguments) {
  return Guard([&] { Function(static_cast<Builder&>(*graph), arguments...); });
}

void AddDefaults(Builder& builder, const char* json) {
  builder.settings.AddDefaults(Json::parse(json, nullptr, false));
}

void ReadSetting(Builder& builder, const char* key, gs_setting* out) {
  *out = ToSetting(builder.settings.Read(key));
}

void RenameTensors(Builder& builder, const char* from, const char* to) {
  builder.tensors.Rename(from, to);
}

void IgnoreTensors(Builder& builder, const char* prefix) { builder.tensors.Ignore(prefix); }

int32_t HasTensor(gs_graph_builder* graph, const char* name) noexcept {
  return static_cast<Builder&>(*graph).tensors.Has(name) ? 1 : 0;
}

void GiveInput(Builder& builder, const char* name, gs_value* out) {
  *out = builder.skeleton.Input(name);
}

void GiveFloats(Builder& builder, const char* name, const gs_shape* shape, float offset,
                gs_value* out) {
  Require(shape->rank > 0 && shape->rank <= GS_MAX_RANK, name, " cannot have ", shape->rank,
          " axes");
  const Weight weight = builder.tensors.Get(name, Shape(begin(*shape), end(*shape)));
  *out = builder.skeleton.Floats(offset == 0 ? weight : AsFloat32(weight, 1, offset), name);
}

void GiveConstant(Builder& builder, const gs_tensor* tensor, gs_value* out) {
  *out = builder.skeleton.Constant(*tensor);
}

void GiveNode(Builder& builder, const gs_graph_node* node, gs_value* out) {
  builder.skeleton.Emit(KnownPart(*node), out);
}

template <typename Layer, gs_value (*Add)(Builder&, const Layer&)>
void GiveLayer(Builder& builder, const Layer* layer, gs_value* out) {
  *out = Add(builder, KnownPart(*layer));
}

void GiveRope(Builder& builder, int64_t head_size, int32_t has_window, gs_rope* out) {
  WriteStruct(AddRope(builder, head_size, has_window != 0), out);
}

void TakeEnding(Builder& builder, const gs_graph_ending* ending) {
  FinishGraph(builder, KnownPart(*ending));
}

Feature<gs_architecture> FindArchitecture(Host host, const std::string& type) {
  constexpr std::string_view kPrefix = "architecture.";
  const auto plain = [](char letter) { return letter == '-' ? '_' : letter; };
  std::vector<std::string> installed = host.FeatureNames(GS_ARCHITECTURE_ID);
  std::ranges::sort(installed);
  std::string known;
  for (const std::string& name : installed) {
    if (!name.starts_with(kPrefix)) continue;
    const std::string_view its_type = std::string_view(name).substr(kPrefix.size());
    if (std::ranges::equal(its_type, type, {}, plain, plain)) {
      return host.Acquire<gs_architecture>(name, nullptr, GS_ARCHITECTURE_ID);
    }
    known += StrCat(known.empty() ? "" : ", ", its_type);
  }
  Fail(GS_UNSUPPORTED, "the architecture '", type, "' is not supported. Installed are ", known,
       "; `gearshift plugins new --kind architecture` starts another");
}

}  // namespace

Builder::Builder(const Checkpoint& read, const GraphOptions& chosen)
    : gs_graph_builder{.struct_size = sizeof(gs_graph_builder),
                       .flags = read.is_gguf() ? uint64_t{GS_BUILDER_GGUF} : 0,
                       .add_defaults = Entry<AddDefaults>,
                       .read_setting = Entry<ReadSetting>,
                       .rename_tensors = Entry<RenameTensors>,
                       .ignore_tensors = Entry<IgnoreTensors>,
                       .has_tensor = HasTensor,
                       .input = Entry<GiveInput>,
                       .add_floats = Entry<GiveFloats>,
                       .add_constant = Entry<GiveConstant>,
                       .emit = Entry<GiveNode>,
                       .embedding = Entry<GiveLayer<gs_embedding_layer, AddEmbedding>>,
                       .linear = Entry<GiveLayer<gs_linear_layer, AddLinear>>,
                       .experts = Entry<GiveLayer<gs_experts_layer, AddExperts>>,
                       .rope = Entry<GiveRope>,
                       .attention = Entry<GiveLayer<gs_attention_layer, AddAttention>>,
                       .finish = Entry<TakeEnding>},
      checkpoint(read),
      options(chosen),
      settings(SettingsOf(read)),
      tensors(read) {}

BuiltGraph BuildGraph(Host host, const Checkpoint& checkpoint, const GraphOptions& options) {
  Builder builder(checkpoint, options);
  const std::string type = builder.settings.Get<std::string>("model_type", "");
  Require(!type.empty(), "config.json has no model_type");
  const Feature<gs_architecture> architecture = FindArchitecture(host, type);
  Check(architecture->build(architecture.self, &builder));

  gs_checkpoint_info& info = builder.built.info;
  Require(!builder.built.onnx.empty(), "the architecture ", type, " did not finish its graph");
  builder.settings.RequireArithmeticRead();
  builder.tensors.RequireAllUsed();
  info.struct_size = sizeof(info);
  type.copy(info.architecture, sizeof(info.architecture) - 1);
  return std::move(builder.built);
}

}  // namespace gs::checkpoint
