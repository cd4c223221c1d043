/* A plugin is a shared library with a manifest and one exported function. */
#ifndef GEARSHIFT_PLUGIN_H
#define GEARSHIFT_PLUGIN_H
#include "gearshift/host.h"
GS_EXTERN_C_BEGIN

/* One for each feature in the manifest. A plugin may offer one name under two interfaces. Like the
 * gs_plugin, the table and all that it points to last for ever and never change. */
typedef struct gs_offer {
  const char* name;
  const char* interface_id;
  const void* table;
} gs_offer;

typedef struct gs_plugin {
  size_t struct_size;
  const gs_offer* offers;
  size_t offer_count;

  /* Optional. Makes the `self` of this plugin's features, once per host; without it, self is the
   * const gs_host*. The features that the manifest needs are loaded first, and outlive self. Do
   * here whatever can fail: a static initializer that throws ends the process. [control] */
  gs_status* (*create)(const gs_host* host, void** out_self);

  /* Optional. Joins the plugin's threads. The library itself is never unloaded. [control] */
  void (*destroy)(void* self);
} gs_plugin;

/* Returns a table that lives for ever, or NULL if the plugin cannot serve host_abi. Each host of
 * the process calls it. [concurrent] */
GS_EXPORT const gs_plugin* gs_plugin_entry(uint32_t host_abi);

#define GS_NOTE_OWNER "Gearshift"
#define GS_NOTE_MANIFEST 1

/* Embeds a JSON string literal as an ELF note, which the host reads without running any code.
 * Use it once, at file scope. */
#define GS_MANIFEST(json)                                                             \
  __attribute__((used, aligned(4), section(".note.gearshift"))) static const struct { \
    uint32_t owner_bytes, text_bytes, type;                                           \
    char owner[(sizeof(GS_NOTE_OWNER) + 3) / 4 * 4];                                  \
    char text[(sizeof(json) + 3) / 4 * 4];                                            \
  } gs_manifest_note = {sizeof(GS_NOTE_OWNER), sizeof(json), GS_NOTE_MANIFEST, GS_NOTE_OWNER, json}

GS_EXTERN_C_END
#endif
