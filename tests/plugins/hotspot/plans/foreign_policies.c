/* Placement policies as a stranger would write them, in plain C: one sound, the others faulty. */
#include <sched.h>

#include "gearshift/placement_policy.h"
#include "gearshift/plugin.h"

#define POLICY(name)                    \
  "{\"name\": \"placement_policy." name \
  "\", \"version\": "                   \
  "\"1.0\", \"interface\": \"" GS_PLACEMENT_POLICY_ID "\"}"

/* clang-format off */
GS_MANIFEST("{\"name\": \"foreign\", \"version\": \"1.0.0\", \"abi\": 1, \"features\": ["
            POLICY("zigzag") "," POLICY("repeats") "," POLICY("overshoots") "," POLICY("idles") ","
            POLICY("forgets") "," POLICY("fails") "," POLICY("stalls") "," POLICY("hollow") "]}");
/* clang-format on */

/* Lines the experts up as heaviest, lightest, second heaviest and so on, and fills the slots from
 * that line, over and over. It knows nothing of groups or budgets. */
static gs_status* zigzag(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  const size_t experts = problem->expert_count;
  const double* load = problem->loads;
  (void)self;
  for (size_t expert = 0; expert < experts; ++expert) {
    size_t heavier = 0;
    for (size_t other = 0; other < experts; ++other) {
      heavier += load[other] > load[expert] || (load[other] == load[expert] && other < expert);
    }
    const size_t place = 2 * heavier < experts ? 2 * heavier : 2 * (experts - heavier) - 1;
    for (size_t slot = place; slot < problem->rank_count * problem->slots_per_rank;
         slot += experts) {
      out_experts[slot] = (int32_t)expert;
    }
  }
  return NULL;
}

static gs_status* repeats(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  gs_status* status = zigzag(self, problem, out_experts);
  out_experts[1] = out_experts[0];
  return status;
}

static gs_status* overshoots(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  gs_status* status = zigzag(self, problem, out_experts);
  out_experts[0] = (int32_t)problem->expert_count;
  return status;
}

static gs_status* idles(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  (void)self, (void)problem, (void)out_experts;
  return NULL;
}

static gs_status* forgets(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  (void)self;
  for (size_t slot = 0; slot < problem->rank_count * problem->slots_per_rank; ++slot) {
    out_experts[slot] = (int32_t)(slot % problem->slots_per_rank);
  }
  return NULL;
}

static gs_status* fails(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  (void)self, (void)problem, (void)out_experts;
  return gs_status_new(GS_FAILED, "the solver has no licence");
}

static gs_status* stalls(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  const gs_host* host = self;
  (void)out_experts;
  host->log(host, GS_LOG_WARNING, "stalling");
  while (problem->is_cancelled(problem->cancel_context) == 0) sched_yield();
  return gs_status_new(GS_CANCELLED, "stopped");
}

#define TABLE(plan) static const gs_placement_policy plan##_table = {sizeof plan##_table, plan}
#define OFFER(plan) {"placement_policy." #plan, GS_PLACEMENT_POLICY_ID, &plan##_table}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  TABLE(zigzag);
  TABLE(repeats);
  TABLE(overshoots);
  TABLE(idles);
  TABLE(forgets);
  TABLE(fails);
  TABLE(stalls);
  static const gs_placement_policy hollow_table = {sizeof hollow_table, NULL};
  static const gs_offer offers[] = {OFFER(zigzag), OFFER(repeats), OFFER(overshoots),
                                    OFFER(idles),  OFFER(forgets), OFFER(fails),
                                    OFFER(stalls), OFFER(hollow)};
  static const gs_plugin plugin = {sizeof plugin, offers, sizeof offers / sizeof *offers, NULL,
                                   NULL};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
