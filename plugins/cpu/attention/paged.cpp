// gearshift.PagedAttention.
#include "gearshift/ops/attention/paged.hpp"

#include "attention/kernels.hpp"
#include "attention/paged_plan.hpp"

namespace gs::cpu {
namespace {

static_assert(ops::PagedAttention::kPageTokensUnit % kTileKeys == 0);
static_assert(ops::PagedAttention::StoredBytes(ops::PagedAttention::PageType::kInt8, 33) ==
              StoredBytes(Storage::kBlocks, 33));

class PagedAttentionKernel : public FloatKernel {
 public:
  struct Plan {
    size_t runs_offset;
    size_t slots_offset;
    PagedPlan attention;
  };

  PagedAttentionKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kPages, kPositions, kSequences, kPageTables})),
        op_(node),
        rule_{.scale = op_.scale,
              .softcap = op_.softcap,
              .causal = true,
              .window = op_.window > 0 ? static_cast<size_t>(op_.window) : SIZE_MAX,
              .has_sink = node.HasInput(kSinks)} {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const auto heads = static_cast<size_t>(op_.heads);
    const auto kv_heads = static_cast<size_t>(op_.kv_heads);
    const auto page_tokens = static_cast<size_t>(op_.page_tokens);
    const AttentionSizes sizes{
        .batches = 1,
        .heads = heads,
        .kv_heads = kv_heads,
        .queries = ElementCount(launch.input(kPositions).shape),
        .keys = CountFromEnd(launch.input(kPageTables).shape, 1) * page_tokens,
        .key_size = CountFromEnd(launch.input(kQ).shape, 1) / heads,
        .value_size = CountFromEnd(launch.input(kV).shape, 1) / kv_heads,
        .storage = StorageOfPages()};
    const PageLayout layout{sizes.storage, page_tokens, kv_heads,
                            StoredBytes(sizes.storage, sizes.key_size),
                            StoredBytes(sizes.storage, sizes.value_size)};
    WorkspaceLayout workspace;
    const Plan plan{workspace.AddArrayOf<TokenRun>(sizes.queries),
                    workspace.AddArrayOf<size_t>(sizes.queries),
                    {Device::From(launch.device()), sizes, rule_, layout, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    float* workspace = Workspace(launch);
    const PagedStep step(launch, plan.attention.layout(), rule_,
                         {reinterpret_cast<TokenRun*>(workspace + plan.runs_offset), sizes.queries},
                         {reinterpret_cast<size_t*>(workspace + plan.slots_offset), sizes.queries});
    const auto view = [&]<typename T>(T* data, size_t heads, size_t size) {
      return Heads<T>::OfTokens(data, sizes.queries, heads * size, size);
    };
    plan.attention.Run(Device::From(launch.device()),
                       {.step = step,
                        .q = view(Input(launch, kQ), sizes.heads, sizes.key_size),
                        .k = view(Input(launch, kK), sizes.kv_heads, sizes.key_size),
                        .v = view(Input(launch, kV), sizes.kv_heads, sizes.value_size),
                        .output = view(Output(launch, 0), sizes.heads, sizes.value_size),
                        .sinks = Input(launch, kSinks)},
                       workspace);
  }

 private:
  using enum ops::PagedAttention::Input;

  Storage StorageOfPages() const {
    using Type = ops::PagedAttention::PageType;
    if (op_.page_type == Type::kInt8) return Storage::kBlocks;
    return op_.page_type == Type::kFloat16 ? Storage::kFloat16 : Storage::kFloat32;
  }

  ops::PagedAttention op_;
  AttentionRule rule_;
};

}  // namespace

void AddPagedAttentionKernel(OperatorSet& set) {
  set.AddKernel<PagedAttentionKernel>("cpu", "gearshift", "PagedAttention");
}

}  // namespace gs::cpu
