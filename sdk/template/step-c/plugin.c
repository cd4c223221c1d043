/* A step. From its options in manifest.json, the host derives a subcommand, its --help and the
 * checking of pipelines. */
#include "gearshift/plugin.h"

#include <stdio.h>

#include "gearshift/step.h"

/* Options arrive checked, and with their defaults. Any status but NULL fails the step. */
static gs_status* hello(void* self, const gs_step_call* call) {
  (void)self;
  const char* name = call->text(call, "name", 0);
  if (name[0] == '\0') return gs_status_new(GS_INVALID_ARGUMENT, "the name is empty");

  const size_t bytes = sizeof "hello, " + strlen(name);
  char* greeting = malloc(bytes);
  if (greeting == NULL) return gs_status_new(GS_OUT_OF_MEMORY, "out of memory");
  snprintf(greeting, bytes, "hello, %s", name);
  call->set_text(call, "greeting", greeting);
  free(greeting);
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_step step = {.struct_size = sizeof step, .run = hello};
  static const gs_offer offers[] = {{"starter.hello", GS_STEP_ID, &step}};
  static const gs_plugin plugin = {
      .struct_size = sizeof plugin, .offers = offers, .offer_count = 1};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
