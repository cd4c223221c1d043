/* A program that embeds the host, runs one step and prints its result:
 *
 *   embed PLUGIN_FOLDER hello.greet '{"name": "Ada"}' */
#include "gearshift/embed.h"

#include <stdio.h>

static void print(void* stream, const char* text, size_t bytes) { fwrite(text, 1, bytes, stream); }

static gs_status* run_step(const char* folder, const char* step, const char* options_json) {
  const gs_host_options options = {
      .struct_size = sizeof options, .plugin_folders = &folder, .plugin_folder_count = 1};
  const gs_host* host = NULL;
  gs_status* status = gs_host_create(&options, &host);
  if (status == NULL) {
    status = host->run_step(host, step, options_json, (gs_text_sink){stdout, print});
  }
  gs_host_destroy(host);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: embed PLUGIN_FOLDER STEP OPTIONS_JSON\n", stderr);
    return 2;
  }
  gs_status* status = run_step(argv[1], argv[2], argv[3]);
  if (status != NULL) {
    fprintf(stderr, "error %d: %s\n", (int)status->code, status->message);
    gs_status_free(status);
    return 1;
  }
  putchar('\n');
  return 0;
}
