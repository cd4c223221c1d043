/* A fusion: x * Tanh(Softplus(x)), as older exporters write it, becomes ONNX's Mish. */
#include "gearshift/draft/fusion.h"
#include "gearshift/plugin.h"

GS_MANIFEST(
    "{\"name\": \"fuse_mish\", \"version\": \"1.0.0\", \"abi\": 1,"
    " \"summary\": \"An example of a fusion\","
    " \"features\": [{\"name\": \"fusion.mish\", \"version\": \"1.0\","
    "                \"interface\": \"" GS_FUSION_ID "\"}]}");

static gs_value operand(gs_rewriter* graph, gs_value value, const char* op) {
  const gs_graph_node* node = graph->producer(graph, value, "", op);
  return node != NULL ? node->inputs[0] : GS_NO_VALUE;
}

static gs_status* rewrite(void* self, gs_rewriter* graph, const gs_graph_node* root) {
  (void)self;
  const gs_graph_node* product = graph->producer(graph, root->outputs[0], "", "Mul");
  for (size_t side = 0; product != NULL && side < 2; ++side) {
    const gs_value x = product->inputs[side];
    const gs_value gate = product->inputs[1 - side];
    if (operand(graph, operand(graph, gate, "Tanh"), "Softplus") != x) continue;
    const gs_graph_node mish = {sizeof mish, "",           "Mish",
                                .opset = 18, .inputs = &x, .input_count = 1};
    graph->replace(graph, &mish);
  }
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_fusion fusion = {sizeof fusion, .rewrite = rewrite};
  static const gs_offer offer = {"fusion.mish", GS_FUSION_ID, &fusion};
  static const gs_plugin plugin = {sizeof plugin, .offers = &offer, .offer_count = 1};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
