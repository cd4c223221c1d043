// Opens a plugin's library, and checks that its code is what its manifest promised.
#include "registry/library.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <span>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/structs.hpp"
#include "registry/elf_file.hpp"

namespace gs::framework {
namespace {

template <typename... Parts>
void RequireOfCode(bool condition, const Parts&... fault) {
  if (!condition) Fail(GS_FAILED_PRECONDITION, fault..., "; mend and rebuild the plugin");
}

template <typename Struct>
void RequireWhole(const Struct* theirs, const std::string& place) {
  const OwnedStatus flaw(Guard([&] { RequireStruct(theirs); }));
  if (flaw) RequireOfCode(false, place, flaw->message);
}

const gs_plugin* CallEntry(const std::string& path) {
  // Lazy binding would end the process at a missing symbol, and so can unloading.
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  boost::dll::shared_library library;
  try {
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): Boost passes the flags on.
    library.load(path, static_cast<boost::dll::load_mode::type>(kMode));
  } catch (const std::system_error& error) {
    Fail(GS_FAILED_PRECONDITION,
         "the system cannot load it; install what it lacks, or rebuild it: ", error.what());
  }
  RequireOfCode(library.has("gs_plugin_entry"), "it does not export gs_plugin_entry");
  const gs_plugin* code = nullptr;
  const OwnedStatus thrown(Guard(
      [&] { code = library.get<decltype(gs_plugin_entry)>("gs_plugin_entry")(GS_ABI_VERSION); }));
  if (thrown) RequireOfCode(false, "its gs_plugin_entry threw: ", thrown->message);
  return code;
}

void CheckOffers(const gs_plugin& code, const Manifest& manifest) {
  RequireOfCode(code.offers != nullptr, "its code offers nothing");
  for (const gs_offer& offer : std::span(code.offers, code.offer_count)) {
    RequireOfCode(offer.name != nullptr && offer.interface_id != nullptr && offer.table != nullptr,
                  "one of its offers holds NULL");
    const auto declares = [&](const Feature& feature) {
      return feature.name == offer.name && feature.interface == offer.interface_id;
    };
    RequireOfCode(std::ranges::any_of(manifest.features, declares), "its code offers ", offer.name,
                  " (", offer.interface_id, "), which its manifest does not declare");
  }
  for (const Feature& feature : manifest.features) {
    const void* table = FindTable(code, feature);
    RequireOfCode(table != nullptr, "its manifest declares ", feature.name,
                  ", which its code does not offer");
    if (table == nullptr || feature.interface != GS_STEP_ID) continue;
    RequireWhole(static_cast<const gs_step*>(table), StrCat("the step ", feature.name, ": "));
  }
}

}  // namespace

bool IsLoaded(const PluginFile& file) {
  void* handle = dlopen(file.path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

const gs_plugin& LoadCode(const PluginFile& file) {
  if (ReadElfFile(file.path).manifest != file.manifest_text) {
    Fail(GS_FAILED_PRECONDITION, "it was replaced after the host started; start again");
  }
  const gs_plugin* code = CallEntry(file.path);
  if (code == nullptr) {
    Fail(GS_FAILED_PRECONDITION, "it declines ABI ", GS_ABI_VERSION, "; rebuild it with this SDK");
  }
  RequireWhole(code, "its ");
  return *code;
}

const gs_plugin& OpenLibrary(const PluginFile& file) {
  const gs_plugin& code = LoadCode(file);
  CheckOffers(code, file.manifest);
  return code;
}

const void* FindTable(const gs_plugin& code, const Feature& feature) {
  for (const gs_offer& offer : std::span(code.offers, code.offer_count)) {
    if (feature.name == offer.name && feature.interface == offer.interface_id) return offer.table;
  }
  return nullptr;
}

}  // namespace gs::framework
