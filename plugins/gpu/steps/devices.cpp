// gpu.devices: what each API finds, or why it finds nothing.
#include "device/gpu.hpp"
#include "gearshift/io/step_output.hpp"
#include "steps/steps.hpp"

namespace gs::gpu {
namespace {

struct Survey {
  void Add(const KnownApi& known) {
    std::vector<DeviceInfo> found;
    const OwnedStatus failure(Guard([&] { found = ListDevices(known.Get()); }));
    for (size_t i = 0; i < found.size(); ++i) {
      AddDevice(known.name, i, found[i], DefaultDevice(found) == i);
    }
    if (!found.empty()) return;
    const char* reason = failure ? failure->message : "the driver has no device";
    missing.push_back({{"backend", known.name}, {"reason", reason}});
    notes += StrCat(known.name, ": ", reason, '\n');
  }

  void AddDevice(const char* backend, size_t index, const DeviceInfo& info, bool is_default) {
    const Limits& limits = info.limits;
    devices.push_back({{"backend", backend},
                       {"device", index},
                       {"name", info.name},
                       {"driver", info.driver},
                       {"is_gpu", info.is_gpu},
                       {"is_default", is_default},
                       {"memory_bytes", limits.memory_bytes},
                       {"compute_units", limits.compute_units}});
    if (!info.refusal.empty()) {
      devices.back()["refusal"] = info.refusal;
      notes += StrCat(backend, " device ", index, " cannot be used: ", info.refusal, '\n');
    }
    table.AddRow({backend, StrCat(is_default ? "* " : "", index), info.is_gpu ? "GPU" : "other",
                  StrCat(limits.memory_bytes >> 20), StrCat(limits.compute_units), info.name,
                  info.driver});
  }

  Json devices = Json::array();
  Json missing = Json::array();
  Table table{{"backend", ">device", "kind", ">MiB", ">units", "name", "driver"}};
  std::string notes;
};

}  // namespace

void DevicesStep(const StepCall& call) {
  Survey survey;
  for (const KnownApi& known : KnownApis()) survey.Add(known);
  SetResult(call, {{"devices", survey.devices}, {"missing", survey.missing}});
  call.SetSummary((survey.devices.empty() ? "" : survey.table.Text()) + survey.notes);
}

}  // namespace gs::gpu
