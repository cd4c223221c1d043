// The gpu plugin's entry point, and its one step.
#include "device/gpu.hpp"
#include "gearshift/io/step_output.hpp"

#if GEARSHIFT_HAS_CUDA
#include "cuda/api.hpp"
#endif
#if GEARSHIFT_HAS_OPENCL
#include "opencl/api.hpp"
#endif

namespace gs::gpu {
namespace {

struct Survey {
  void Add(const Api& api) {
    std::vector<DeviceInfo> found;
    const OwnedStatus failure(Guard([&] { found = ListDevices(api); }));
    if (found.empty())
      AddMissing(api.name, failure ? failure->message : "the driver has no device");
    for (size_t i = 0; i < found.size(); ++i) {
      AddDevice(api.name, i, found[i], DefaultDevice(found) == i);
    }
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

  void AddMissing(const char* backend, const char* reason) {
    missing.push_back({{"backend", backend}, {"reason", reason}});
    notes += StrCat(backend, ": ", reason, '\n');
  }

  Json devices = Json::array();
  Json missing = Json::array();
  Table table{{"backend", ">device", "kind", ">MiB", ">units", "name", "driver"}};
  std::string notes;
};

void DevicesStep(const StepCall& call) {
  Survey survey;
#if GEARSHIFT_HAS_CUDA
  survey.Add(cuda::kApi);
#else
  survey.AddMissing("cuda", "Gearshift was built without the CUDA toolkit's headers");
#endif
#if GEARSHIFT_HAS_OPENCL
  survey.Add(opencl::kApi);
#else
  survey.AddMissing("opencl", "Gearshift was built without OpenCL's headers");
#endif
  SetResult(call, {{"devices", survey.devices}, {"missing", survey.missing}});
  call.SetSummary((survey.devices.empty() ? "" : survey.table.Text()) + survey.notes);
}

}  // namespace
}  // namespace gs::gpu

GS_PLUGIN(gs::OfferStep<gs::gpu::DevicesStep>("gpu.devices"))
