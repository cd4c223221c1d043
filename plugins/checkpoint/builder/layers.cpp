// The nodes that read a checkpoint's matrices, and those that keep its keys and values.
#include <charconv>
#include <span>

#include "builder/builder.hpp"
#include "builder/from_gguf.hpp"

namespace gs::checkpoint {
namespace {

Weight NarrowedFor(Builder& builder, const Weight& weight, std::string_view name,
                   gs_matrix_role role) {
  using enum MatrixUse::Role;
  // In the order of gs_matrix_role.
  constexpr MatrixUse::Role kRoles[] = {kExact, kEmbedding, kHead,          kQuery,
                                        kKey,   kValue,     kQueryKeyValue, kAttentionOutput,
                                        kUp,    kDown};
  Require(role >= 0 && role < std::ssize(kRoles), name, " has the unknown role ", role);
  const std::string_view number =
      name.substr(std::min(name.find_first_of("0123456789"), name.size()));
  MatrixUse use{kRoles[role], 0, builder.graph().config().Layers()};
  std::from_chars(number.data(), number.data() + number.size(), use.layer);
  return builder.options.narrow(weight, use);
}

Weight LoadMatrix(Builder& builder, const gs_matrix& matrix, int64_t depth) {
  const Weight stored = builder.tensors.Get(StrCat(matrix.name, ".weight"), {matrix.rows, depth});
  return NarrowedFor(builder, stored, matrix.name, matrix.role);
}

Weight JoinedRows(const std::vector<Weight>& parts) {
  return parts.size() == 1 ? parts.front() : Concatenated(parts);
}

// Matrices that one BlockLinear multiplies by.
struct JoinedProduct {
  std::string name;
  std::vector<Weight> matrices{};
  std::vector<Weight> biases{};
};

// llama.cpp's converter can store Q, K and V as one.
bool AreStoredAsOne(const Builder& builder, std::span<const gs_matrix> matrices,
                    const std::string& joined) {
  return matrices.size() == 3 && matrices[0].role == GS_MATRIX_QUERY &&
         builder.tensors.Has(joined + ".weight");
}

// Each run of one format is a product of its own, where the results need only lie side by side.
std::vector<JoinedProduct> ProductsOf(Builder& builder, const gs_linear_layer& layer) {
  const bool may_part = (layer.flags & GS_LAYER_GATED) == 0 && layer.residual == GS_NO_VALUE;
  std::vector<gs_matrix> matrices(layer.matrices, layer.matrices + layer.matrix_count);
  const std::string_view first = matrices[0].name;
  const std::string joined = StrCat(first.substr(0, first.rfind('.')), ".qkv_proj");
  if (AreStoredAsOne(builder, matrices, joined)) {
    const int64_t rows = matrices[0].rows + matrices[1].rows + matrices[2].rows;
    matrices = {{joined.c_str(), rows, GS_MATRIX_QUERY_KEY_VALUE, 0}};
  }
  std::vector<JoinedProduct> products;
  for (const gs_matrix& matrix : matrices) {
    const Weight weight = LoadMatrix(builder, matrix, layer.depth);
    if (products.empty() ||
        (may_part && !HaveOneFormat({products.back().matrices.back(), weight}))) {
      products.push_back({matrix.name});
    }
    products.back().matrices.push_back(weight);
    if ((layer.flags & GS_LAYER_BIASED) == 0) continue;
    products.back().biases.push_back(
        builder.tensors.Get(StrCat(matrix.name, ".bias"), {matrix.rows}));
  }
  return products;
}

// The weights or the biases of a layer's experts, in whichever layout the file has them. A bias
// comes as [experts, rows, 1].
class ExpertTensors {
 public:
  ExpertTensors(const NamedTensors& tensors, const gs_experts_layer& layer, bool are_biases)
      : tensors_(tensors), layer_(layer), are_biases_(are_biases) {}

  Weight GateAndUp() const {
    if (IsOneByOne() || tensors_.Has(StrCat(layer_.name, ".gate_proj.weight"))) {
      return Concatenated({Get("gate_proj", layer_.inner, layer_.hidden),
                           Get("up_proj", layer_.inner, layer_.hidden)});
    }
    const Weight both = Get("gate_up_proj", 2 * layer_.inner, layer_.hidden);
    return (layer_.flags & GS_LAYER_INTERLEAVED) != 0 ? Deinterleaved(both) : both;
  }

  Weight Down() const { return Get("down_proj", layer_.hidden, layer_.inner); }

 private:
  bool IsOneByOne() const { return tensors_.Has(StrCat(layer_.name, ".0.down_proj.weight")); }

  Weight Get(const char* part, int64_t rows, int64_t depth) const {
    const bool is_transposed = (layer_.flags & GS_LAYER_TRANSPOSED) != 0;
    if (are_biases_) return Reshaped(Stack(part, ".bias", {rows}), {layer_.count, rows, 1});
    return is_transposed ? Transposed(Stack(part, ".weight", {depth, rows}))
                         : Stack(part, ".weight", {rows, depth});
  }

  Weight Stack(const char* part, const char* suffix, Shape shape) const {
    if (IsOneByOne()) {
      std::vector<Weight> experts(layer_.count);
      for (size_t i = 0; i < experts.size(); ++i) {
        experts[i] = tensors_.Get(StrCat(layer_.name, '.', i, '.', part, suffix), shape);
      }
      return Stacked(experts);
    }
    shape.insert(shape.begin(), layer_.count);
    const std::string bare = StrCat(layer_.name, '.', part);  // As transformers holds a stack.
    return tensors_.Get(!are_biases_ && tensors_.Has(bare) ? bare : bare + suffix, shape);
  }

  const NamedTensors& tensors_;
  const gs_experts_layer& layer_;
  bool are_biases_;
};

}  // namespace

gs_value AddEmbedding(Builder& builder, const gs_embedding_layer& layer) {
  const gs_matrix& matrix = layer.table;
  Require(layer.first_row >= 0 && layer.first_row < matrix.rows, matrix.name, " has ", matrix.rows,
          " rows, so they cannot begin at ", layer.first_row);
  Weight table = LoadMatrix(builder, matrix, layer.size);
  if (layer.first_row > 0) table = RowRange(table, layer.first_row, matrix.rows - layer.first_row);
  return builder.graph().Op("gearshift.BlockGather",
                            {builder.skeleton.Blocks(table, matrix.name), layer.ids},
                            {{"format", table->format().name}, {"scale", layer.scale}});
}

gs_value AddLinear(Builder& builder, const gs_linear_layer& layer) {
  Require(layer.matrix_count > 0, "a linear layer needs a matrix");
  std::vector<gs_value> results;
  for (const auto& [name, matrices, biases] : ProductsOf(builder, layer)) {
    const Weight weight = JoinedRows(matrices);
    const gs_value blocks = builder.skeleton.Blocks(weight, name);
    const gs_value bias =
        biases.empty() ? GS_NO_VALUE : builder.skeleton.Floats(JoinedRows(biases), name + ".bias");
    results.push_back(builder.graph().Op("gearshift.BlockLinear",
                                         {layer.x, blocks, bias, layer.residual},
                                         {{"format", weight->format().name},
                                          {"activation", layer.activation},
                                          {"gated", (layer.flags & GS_LAYER_GATED) != 0},
                                          {"scale", layer.scale}}));
  }
  return builder.graph().Concat(results);
}

gs_value AddExperts(Builder& builder, const gs_experts_layer& layer) {
  constexpr int64_t kMaxExperts = 1 << 16;
  Require(layer.per_token >= 1 && layer.per_token <= layer.count && layer.count <= kMaxExperts,
          "a token cannot visit ", layer.per_token, " of ", layer.count, " experts");
  builder.built.info.experts = layer.count;
  builder.built.info.experts_per_token = layer.per_token;

  const ExpertTensors matrices(builder.tensors, layer, false);
  const ExpertTensors biases(builder.tensors, layer, true);
  const Weight up = NarrowedFor(builder, matrices.GateAndUp(), layer.name, GS_MATRIX_UP);
  const Weight down = NarrowedFor(builder, matrices.Down(), layer.name, GS_MATRIX_DOWN);
  const auto add_bias = [&](Weight (ExpertTensors::*get)() const, int64_t rows) {
    if ((layer.flags & GS_LAYER_BIASED) == 0) return GS_NO_VALUE;
    return builder.skeleton.Floats(Reshaped((biases.*get)(), {layer.count, rows}), layer.name);
  };
  const gs_value inputs[] = {layer.x,
                             layer.logits,
                             builder.skeleton.Blocks(up, layer.name),
                             add_bias(&ExpertTensors::GateAndUp, 2 * layer.inner),
                             builder.skeleton.Blocks(down, layer.name),
                             add_bias(&ExpertTensors::Down, layer.hidden),
                             layer.choice_bias};

  const arch::Attributes own = {{"k", layer.per_token},
                                {"up_format", up->format().name},
                                {"down_format", down->format().name}};
  std::vector<gs_attribute> attributes = arch::Views(own);
  attributes.insert(attributes.end(), layer.attributes, layer.attributes + layer.attribute_count);
  gs_value result = GS_NO_VALUE;
  builder.skeleton.Emit({sizeof(gs_graph_node), "gearshift", "BlockMoE", 1, inputs,
                         std::size(inputs), nullptr, 1, attributes.data(), attributes.size()},
                        &result);
  return result;
}

gs_rope AddRope(Builder& builder, int64_t head_size, bool has_window) {
  const auto [entry, is_new] = builder.ropes.try_emplace({head_size, has_window});
  auto& [rope, frequencies] = entry->second;
  if (is_new) {
    rope = ReadRope(builder.settings, head_size, has_window);
    frequencies = builder.skeleton.Constant(
        MakeTensor(GS_FLOAT32, MakeShape({std::ssize(rope.frequencies)}), rope.frequencies.data()));
  }
  return {.struct_size = sizeof(gs_rope),
          .frequencies = frequencies,
          .magnitude = rope.magnitude,
          .all_dimensions_scale = rope.all_dimensions_scale,
          .is_partial = 2 * std::ssize(rope.frequencies) < head_size ? 1U : 0U,
          .is_interleaved = HasAdjacentPairs(builder.checkpoint) ? 1U : 0U};
}

gs_value AddAttention(Builder& builder, const gs_attention_layer& layer) {
  using ops::PagedAttention;
  constexpr const char* kPageTypes[] = {"float32", "float16", "int8"};
  const GraphOptions& options = builder.options;
  Require(layer.kv_heads > 0 && layer.heads % layer.kv_heads == 0, layer.heads,
          " query heads cannot share ", layer.kv_heads, " key heads");
  const auto page_bytes = static_cast<int64_t>(ByteSize(
      GS_UINT8, MakeShape({options.page_tokens, layer.kv_heads,
                           PagedAttention::StoredBytes(options.kv_type, layer.key_size) +
                               PagedAttention::StoredBytes(options.kv_type, layer.value_size)})));
  builder.built.info.page_tokens = options.page_tokens;
  builder.built.info.page_bytes += page_bytes;

  const arch::Graph graph = builder.graph();
  const gs_value pages =
      graph.Op("gearshift.State", {}, {{"shape", Shape{options.pages, page_bytes}}});
  return graph.Op("gearshift.PagedAttention",
                  {layer.query, layer.key, layer.value, pages, graph.Input("positions"),
                   graph.Input("sequences"), graph.Input("page_tables"), layer.sinks},
                  {{"heads", layer.heads},
                   {"kv_heads", layer.kv_heads},
                   {"page_tokens", options.page_tokens},
                   {"page_type", kPageTypes[static_cast<size_t>(options.kv_type)]},
                   {"window", layer.window},
                   {"scale", layer.scale}});
}

}  // namespace gs::checkpoint
