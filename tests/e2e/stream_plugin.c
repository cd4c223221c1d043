/* The step live.say streams the file "text" byte by byte, and then waits for the file "go". */
#include <stdio.h>
#include <unistd.h>

#include "gearshift/plugin.h"
#include "gearshift/step.h"

#ifndef MANIFEST
#define MANIFEST "{}"
#endif
GS_MANIFEST(MANIFEST);

static gs_status* say(void* self, const gs_step_call* call) {
  (void)self;
  FILE* file = fopen("text", "rb");
  if (file == NULL) return gs_status_new(GS_NOT_FOUND, "there is no text");
  int refusals = 0;
  for (char byte = 0; fread(&byte, 1, 1, file) == 1;) {
    gs_status* refusal = call->stream(call, &byte, 1);
    refusals += refusal != NULL;
    gs_status_free(refusal);
  }
  fclose(file);
  while (access("go", F_OK) != 0) {
    if (call->host->is_cancelled(call->host)) return gs_status_new(GS_CANCELLED, "interrupted");
    usleep(1000);
  }
  rename("go", refusals > 0 ? "unheard" : "heard");
  call->set_integer(call, "refusals", refusals);
  call->set_summary(call, "the end");
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_step step = {sizeof step, say};
  static const gs_offer offer = {"live.say", GS_STEP_ID, &step};
  static const gs_plugin plugin = {sizeof plugin, &offer, 1};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
