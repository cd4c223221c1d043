#include "cache/environment.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <map>

#include "cache/cache_file.hpp"
#include "gearshift/cpp/processor.hpp"
#include "target/installed_operators.hpp"

namespace gs::lowering {
namespace {

// Any other option counts, so that a new one is safe before anybody has thought about the cache.
constexpr std::array<std::string_view, 6> kOptionsOutsideTheKey = {
    "cache_limit_bytes", "fixed_programs", "ge.graph_compiler_cache_dir",
    "ge.graph_key",      "map_weights",    "memory_limit_bytes"};

std::string DescribeOptions(gs_options options) {
  std::map<std::string_view, std::string_view> sorted;
  for (const gs_option& option : std::span(options.items, options.count)) {
    sorted[option.name] = FindOption(options, option.name);
  }
  std::string text;
  for (const auto& [name, value] : sorted) {
    if (value.empty() || std::ranges::count(kOptionsOutsideTheKey, name) > 0) continue;
    text += StrCat(name, '\0', value, '\0');
  }
  return text;
}

std::string DescribeProcessor() {
  std::string text;
  for (const uint64_t word : ThisProcessor().words()) text += StrCat(word, ' ');
  return text;
}

// The libraries, or the program, that the process has loaded.
class LoadedBinaries {
 public:
  // Of the one that holds this function. Its file may have been replaced since it was loaded, so
  // both the file and the read-only part of its image count.
  template <typename Function>
  Digest DigestFor(Function* function) {
    Search search{reinterpret_cast<uintptr_t>(function)};
    Require(dl_iterate_phdr(Visit, &search) != 0, "a plugin's code lies in no file");
    const auto [known, is_new] = digests_.try_emplace(search.binary.dlpi_addr);
    if (is_new) known->second = Read(search.binary);
    return known->second;
  }

 private:
  struct Search {
    uintptr_t address;
    dl_phdr_info binary;
  };

  static int Visit(dl_phdr_info* binary, size_t /*bytes*/, void* context) {
    Search& search = *static_cast<Search*>(context);
    search.binary = *binary;
    const auto holds = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD &&
             search.address - binary->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    };
    return std::ranges::any_of(std::span(binary->dlpi_phdr, binary->dlpi_phnum), holds) ? 1 : 0;
  }

  static Digest Read(const dl_phdr_info& binary) {
    const char* path = *binary.dlpi_name != '\0' ? binary.dlpi_name : "/proc/self/exe";
    std::string text = WithContext(
        [&] { return StrCat(SourceFile(path, FileAccess::kCopy).DigestOfAll(1)); }, path);
    for (const auto& segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const auto* start = reinterpret_cast<const std::byte*>(binary.dlpi_addr + segment.p_vaddr);
      AppendTo(text, DigestOf(Bytes(start, segment.p_filesz)));
    }
    return DigestOf(text);
  }

  std::map<uintptr_t, Digest> digests_;
};

std::string DescribeDevice(const Device& device, LoadedBinaries& binaries) {
  const gs_backend* backend = &device.backend();
  std::string text = StrCat(device.backend_name(), ' ', binaries.DigestFor(backend->open), ' ');
  if (GS_HAS(gs_backend, backend, identify) && backend->identify != nullptr) {
    Check(backend->identify(device.get(), SinkInto(text)));
  }
  return text;
}

// In search order, which decides what a kernel's number means.
std::string DescribeOperators(Host host, gs_options options, LoadedBinaries& binaries) {
  std::string text;
  for (const std::string& name : OperatorFeaturesFor(host, FindOption(options, "backend"))) {
    OperatorRegistry sound;
    const gs_operators* table = nullptr;
    const OwnedStatus left_out(Guard([&] {
      table = host.Acquire<gs_operators>(name, nullptr, GS_OPERATORS_ID).table;
      sound.Add(*table, nullptr);
    }));
    if (left_out) continue;
    text += name;
    if (table->operator_count > 0) AppendTo(text, binaries.DigestFor(table->operators[0]->infer));
    if (table->kernel_count > 0) AppendTo(text, binaries.DigestFor(table->kernels[0]->launch));
  }
  return text;
}

std::string DescribeFusions(const Target& target, LoadedBinaries& binaries) {
  std::string text;
  for (const InstalledFusion& fusion : target.fusions()) {
    text += StrCat(fusion.name, ' ', binaries.DigestFor(fusion.table.rewrite), ' ');
  }
  return text;
}

}  // namespace

Digest DigestOfEnvironment(const Target& target, gs_options options) {
  const Devices& devices = target.devices();
  LoadedBinaries binaries;
  std::string text = StrCat(kCacheFormat, '\n', binaries.DigestFor(DigestOfEnvironment), '\n',
                            DescribeOptions(options), '\n', DescribeProcessor(), '\n',
                            DescribeOperators(devices.host(), options, binaries), '\n',
                            DescribeFusions(target, binaries), '\n', devices.streams_each(), '\n',
                            DescribeDevice(devices.cpu(), binaries));
  if (const Device* accelerator = devices.accelerator()) {
    text += StrCat('\n', DescribeDevice(*accelerator, binaries));
  }
  return DigestOf(text);
}

Digest DigestOfReader(const Provenance& provenance) {
  return LoadedBinaries().DigestFor(provenance.reader);
}

}  // namespace gs::lowering
