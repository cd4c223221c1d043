// The file of aicpu.decode and aicpu.encode, in each of its forms.
#include "aicpu/steps.hpp"
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"

namespace gs::fuzz {
namespace {

struct CallOnFile : gs_step_call {
  const char* path;
};

void ReadTask(std::string_view input) {
  const std::string path = WriteFiles({{"task", input}}) + "/task";
  const CallOnFile call{{.struct_size = sizeof(gs_step_call),
                         .count = [](const gs_step_call*, const char*) { return size_t{0}; },
                         .text =
                             [](const gs_step_call* self, const char* option, size_t) {
                               return std::string_view(option) == "file"
                                          ? static_cast<const CallOnFile*>(self)->path
                                          : "auto";
                             },
                         .set_text = [](const gs_step_call*, const char*, const char*) {},
                         .set_json = [](const gs_step_call*, const char*, const char*) {},
                         .set_summary = [](const gs_step_call*, const char*) {}},
                        path.c_str()};
  Attempt([&] { distributed::DecodeStep({nullptr, &call}); });
  distributed::EncodeStep({nullptr, &call});
}

const Target kAicpuTarget(ReadTask);

}  // namespace
}  // namespace gs::fuzz
