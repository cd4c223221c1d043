/* A step plugin in plain C. It needs the SDK's headers and nothing else:
 *
 *   cc -shared -fPIC $(pkg-config --cflags gearshift) greet.c -o my-plugins/greet.so
 *   gearshift --plugin-path my-plugins hello greet Ada --times 2 */
#include <stdio.h>

#include "gearshift/plugin.h"
#include "gearshift/step.h"

#define JSON(...) #__VA_ARGS__

/* clang-format off */
GS_MANIFEST(JSON({
  "name": "greet", "version": "1.0.0", "abi": 1, "summary": "An example of a step in plain C",
  "features": [{
    "name": "hello.greet", "version": "1.0", "interface": "gearshift.step/1",
    "summary": "Greet someone",
    "options": [
      {"name": "name", "type": "string", "positional": true, "required": true,
       "help": "Whom to greet"},
      {"name": "times", "type": "integer", "default": 1, "minimum": 1, "maximum": 5,
       "help": "How often to say hello"}],
    "results": [
      {"name": "greeting", "help": "The whole greeting"},
      {"name": "bytes", "help": "Its length"}]}]}));
/* clang-format on */

static gs_status* greet(void* self, const gs_step_call* call) {
  static const char hellos[] = "hello, hello, hello, hello, hello, ";
  /* The host has checked both options against the manifest. */
  const char* name = call->text(call, "name", 0);
  const int times = (int)call->integer(call, "times", 0);
  char greeting[256];
  const int bytes =
      snprintf(greeting, sizeof greeting, "%.*s%s!", times * (int)strlen("hello, "), hellos, name);
  (void)self;
  if (bytes >= (int)sizeof greeting) return gs_status_new(GS_OUT_OF_RANGE, "the name is too long");

  call->host->log(call->host, GS_LOG_DEBUG, "the greeting is ready");
  call->set_text(call, "greeting", greeting);
  call->set_integer(call, "bytes", bytes);
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_step step = {sizeof(gs_step), greet};
  static const gs_offer offers[] = {{"hello.greet", GS_STEP_ID, &step}};
  static const gs_plugin plugin = {sizeof(gs_plugin), offers, 1, NULL, NULL};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
