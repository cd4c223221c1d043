// gearshift.PagedAttention: one kernel stores the step's keys and values, and another attends. For
// few tokens, the keys are dealt out among work-groups, and a third kernel joins their parts.
#include <algorithm>

#include "gearshift/ops/attention/paged.hpp"
#include "operators/operator.hpp"

namespace gs::gpu {
namespace {

class PagedAttentionKernel {
 public:
  // These two are as in pages.cl and attention.cl.
  struct Paging {
    uint32_t tokens;
    uint32_t kv_heads;
    uint32_t page_count;
    uint32_t table_count;
    uint32_t table_width;
    uint32_t positions_are_wide;
    uint32_t sequences_are_wide;
    uint32_t tables_are_wide;
  };
  struct Attention {
    uint32_t group;
    uint32_t tile_heads;
    uint32_t tile_tokens;
    uint32_t window;
    uint32_t most_stretches;
    float scale;
    float softcap;
  };

  struct Plan {
    Paging paging;
    Attention attention;
    Grid grid;
    Program* store;
    Program* attend;
    Program* join;  // Null unless the stretches are dealt out.
  };

  PagedAttentionKernel(Node node, gs_device* device)
      : op_(node), key_size_(HeadSize(node, kK)), value_size_(HeadSize(node, kV)) {
    RequireSupport(node.input(kQ).type == GS_FLOAT32, "the query is not float32");
    const Limits& limits = LimitsOf(device);
    RequireSupport(
        LocalBytes(limits, kFewQueries) <= limits.local_bytes && value_size_ <= kMostValueSize,
        "heads of ", key_size_, " and ", value_size_, " elements are too large for the device");
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Limits& limits = LimitsOf(launch);
    const Paging paging = PagingOf(launch);
    const auto heads = static_cast<size_t>(op_.heads);
    const size_t group = heads / paging.kv_heads;
    const size_t context = paging.table_width * static_cast<size_t>(op_.page_tokens);
    const size_t window =
        op_.window > 0 ? std::min(static_cast<size_t>(op_.window), context) : context;
    const size_t stretches = DivideUp(window, kStretch) + (window < context ? 1 : 0);

    // With few tokens of each sequence, as in decoding, they gain little from sharing a work-group.
    const bool are_apart = paging.tokens <= std::max(kFewEach * paging.table_count, kFewTokens);
    const size_t part_bytes =
        paging.tokens * heads * stretches * (RoundUp(value_size_, 4) + 4) * sizeof(float);
    const bool deals_out = are_apart && stretches > 1 &&
                           part_bytes <= limits.memory_bytes / kPartsShare &&
                           paging.tokens <= kMostDealtTokens;
    const size_t queries = QueriesFor(limits, are_apart ? group : paging.tokens * group);
    const size_t tile_heads = std::min(group, queries);
    const size_t tile_tokens = are_apart ? 1 : queries / tile_heads;

    Grid grid{DivideUp(paging.tokens, tile_tokens), paging.kv_heads * DivideUp(group, tile_heads)};
    grid.z = std::min(deals_out ? stretches : tile_tokens,
                      DivideUp(kGroupsPerUnit * limits.compute_units, grid.x * grid.y));
    if (deals_out) workspace_bytes = part_bytes;
    const auto program = [&](const char* file, const char* kernel, size_t query_count) {
      return ProgramFor(launch, RecipeFor(file, kernel, query_count));
    };
    return {.paging = paging,
            .attention = {.group = static_cast<uint32_t>(group),
                          .tile_heads = static_cast<uint32_t>(tile_heads),
                          .tile_tokens = static_cast<uint32_t>(tile_tokens),
                          .window = static_cast<uint32_t>(window),
                          .most_stretches = static_cast<uint32_t>(stretches),
                          .scale = op_.scale != 0 ? op_.scale
                                                  : 1 / std::sqrt(static_cast<float>(key_size_)),
                          .softcap = op_.softcap},
            .grid = grid,
            .store = program("decoder/store_keys.cl", "StoreKeys", kFewQueries),
            .attend = program("decoder/attention.cl", "Attend", queries),
            .join = deals_out ? program("decoder/attention.cl", "JoinStretches", kFewQueries)
                              : nullptr};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const Argument paging = Argument::Of(plan.paging);
    const Argument attention = Argument::Of(plan.attention);
    const gs_tensor& pages = launch.input(kPages);
    const gs_tensor& positions = launch.input(kPositions);
    const gs_tensor& sequences = launch.input(kSequences);
    const gs_tensor& tables = launch.input(kPageTables);
    const gs_memory sinks = OptionalInput(launch, kSinks);
    const gs_memory parts = plan.join != nullptr ? launch.workspace() : gs_memory{};
    const gs_memory bad_page =
        FaultSlot(launch, "an entry of a page table is {}, but there are {} pages");

    const size_t elements = RoundUp(key_size_, kSubgroupSize) + RoundUp(value_size_, kSubgroupSize);
    Queue(launch, plan.store,
          {plan.paging.tokens, plan.paging.kv_heads, DivideUp(elements, kGroupSize)},
          {launch.input(kK), launch.input(kV), pages, positions, sequences, tables, paging,
           FaultSlot(launch, "a token is of sequence {}, but there are {} page tables"),
           FaultSlot(launch, "a token is at position {}, but a page table has room for {} tokens"),
           bad_page});
    Queue(launch, plan.attend, plan.grid,
          {launch.input(kQ), pages, positions, sequences, tables, sinks, launch.output(0), parts,
           paging, attention, bad_page});
    if (plan.join == nullptr) return;
    Queue(
        launch, plan.join,
        {plan.paging.tokens, DivideUp(static_cast<size_t>(op_.heads), kGroupSize / kSubgroupSize)},
        {parts, positions, sequences, sinks, launch.output(0), paging, attention});
  }

 private:
  using enum ops::PagedAttention::Input;

  static constexpr size_t kGroupSize = 256;
  static constexpr size_t kStretch = 128;
  static constexpr size_t kFewQueries = 8;
  static constexpr size_t kManyQueries = 32;
  static constexpr size_t kMostValueSize = 1024;
  static constexpr size_t kFewTokens = 8;
  static constexpr size_t kFewEach = 4;
  static constexpr size_t kMostDealtTokens = 256;
  static constexpr size_t kPartsShare = 256;  // Of the device's memory.
  static constexpr size_t kGroupsPerUnit = 4;

  size_t HeadSize(Node node, size_t input) const {
    const int64_t width = SizeFromEnd(node.input(input).shape, 1);
    RequireSupport(width > 0, "the size of a head is not known at load");
    return static_cast<size_t>(width / op_.kv_heads);
  }

  size_t LocalBytes(const Limits& limits, size_t queries) const {
    const size_t row = RoundUp(key_size_, 16) + 16 + (limits.is_cuda() ? 1 : 4) * (kStretch + 16);
    return (queries * row + 2 * kGroupSize) * sizeof(float);
  }

  size_t QueriesFor(const Limits& limits, size_t rows) const {
    const bool fit = limits.is_cuda() && LocalBytes(limits, kManyQueries) <= limits.local_bytes &&
                     value_size_ <= kStretch;
    return fit && rows > kFewQueries ? kManyQueries : kFewQueries;
  }

  Paging PagingOf(const Launch& launch) const {
    const auto counted = [](const char* name, int64_t count, int64_t each = 1) {
      RequireSupport(count <= INT32_MAX / each, "there are too many ", name);
      return static_cast<uint32_t>(count);
    };
    const auto is_wide = [&](size_t input) {
      return launch.input(input).type == GS_INT64 ? 1U : 0U;
    };
    const gs_shape& tables = launch.input(kPageTables).shape;
    return {.tokens = counted("tokens", ops::SizeProduct(launch.input(kPositions).shape).size(),
                              op_.heads),
            .kv_heads = counted("heads", op_.kv_heads),
            .page_count = counted("pages", launch.input(kPages).shape.sizes[0]),
            .table_count = counted("page tables", tables.sizes[0]),
            .table_width = counted("pages in a table", tables.sizes[1], op_.page_tokens),
            .positions_are_wide = is_wide(kPositions),
            .sequences_are_wide = is_wide(kSequences),
            .tables_are_wide = is_wide(kPageTables)};
  }

  Recipe RecipeFor(const char* file, const char* kernel, size_t queries) const {
    using Type = ops::PagedAttention::PageType;
    const int64_t element_bytes =
        op_.page_type == Type::kInt8 ? 1 : ops::PagedAttention::StoredBytes(op_.page_type, 1);
    // Two work-groups on a unit hide each other's loads, if their registers fit.
    const bool is_light = key_size_ + value_size_ <= 2 * kStretch && element_bytes > 1;
    return {file,
            kernel,
            kGroupSize,
            {{"KEY_SIZE", key_size_},
             {"VALUE_SIZE", value_size_},
             {"PAGE_TOKENS", op_.page_tokens},
             {"ELEMENT_BYTES", element_bytes},
             {"QUERIES", queries}},
            0,
            is_light ? size_t{2} : 1};
  }

  ops::PagedAttention op_;
  size_t key_size_;
  size_t value_size_;
};

const Family kPagedAttention([](Kernels& kernels) {
  kernels.Add<PagedAttentionKernel>("gearshift", {"PagedAttention"});
});

}  // namespace
}  // namespace gs::gpu
