// The stand-in compiler's C table.
#include "gearshift/cpp/plugin.hpp"

#include <cstring>
#include <utility>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/lowering.h"
#include "stand_in.hpp"

namespace gs::hybrid {
namespace {

// A model, a program or an executor. It exists only if the test lets the call that makes it pass.
struct Counted {
  Counted(StandIn& owner, Call call, std::string subject) : state(owner), name(std::move(subject)) {
    Announce(call);
    ++state.live_objects;
  }
  ~Counted() { --state.live_objects; }

  void Announce(Call call) const {
    if (state.before) Check(state.before(call, name));
  }

  StandIn& state;
  std::string name;
  uint64_t runs = 0;
};

template <typename Handle>
Counted& From(const Handle* handle) {
  return *reinterpret_cast<Counted*>(const_cast<Handle*>(handle));
}

template <typename Handle>
gs_status* Make(StandIn& state, Call call, const std::string& subject, Handle** out) {
  return Guard([&] { *out = reinterpret_cast<Handle*>(new Counted(state, call, subject)); });
}

template <typename Handle>
void End(Handle* handle) {
  delete &From(handle);
}

constexpr gs_port kX{sizeof(gs_port), "x", GS_FLOAT32, 0, {2, {-1, -1}}, {"N", "S"}};
constexpr gs_port kM{sizeof(gs_port), "m", GS_FLOAT32, 0, {2, {-1, -1}}, {"M", "S"}};
constexpr gs_port kY{sizeof(gs_port), "y", GS_FLOAT32, 0, {2, {-1, -1}}, {"N", "S"}};
constexpr const gs_port* kPorts[] = {&kX, &kM, &kY};
constexpr gs_signature kSignature{sizeof(gs_signature), "copy", kPorts, 2, kPorts + 2, 1};

constexpr gs_lowering kTable{
    .struct_size = sizeof(gs_lowering),
    .open_model =
        [](void* self, const gs_model_source*, gs_options options, gs_model** out) {
          std::string text;
          for (const auto& [name, value] : std::span(options.items, options.count)) {
            text += StrCat(name, '=', value, ';');
          }
          return Make(*static_cast<StandIn*>(self), Call::kOpen, text, out);
        },
    .close_model = End<gs_model>,
    .signature = [](const gs_model*) { return &kSignature; },
    .compile =
        [](gs_model* model, const gs_compile_request* request, gs_program** out) {
          return Make(From(model).state, Call::kCompile, request->name, out);
        },
    .destroy_program = End<gs_program>,
    .describe = [](const gs_program*,
                   gs_text_sink out) { return Guard([&] { Write(out, "{}"); }); },
    .load =
        [](const gs_program* program, gs_executor** out) {
          return Make(From(program).state, Call::kLoad, From(program).name, out);
        },
    .unload = End<gs_executor>,
    .run =
        [](gs_executor* executor, size_t, const gs_tensor* inputs, size_t,
           gs_output_allocator outputs) {
          return Guard([&] {
            ++From(executor).runs;
            From(executor).Announce(Call::kRun);
            const gs_tensor& x = inputs[0];
            void* y = outputs.allocate(outputs.context, 0, x.type, &x.shape, ByteSize(x));
            if (y == nullptr) Fail(GS_OUT_OF_MEMORY, "no memory for the output");
            std::memcpy(y, Data<void>(x), ByteSize(x));
          });
        },
    .statistics = [](const gs_executor* executor,
                     gs_executor_statistics* out) { out->runs = From(executor).runs; },
    .trim = [](gs_executor*) {},
    .cache_outcome = [](const gs_program*) -> gs_cache_outcome { return GS_CACHE_OFF; },
    .weight_size = [](const gs_model*) -> size_t { return 0; },
    .run_in = [](gs_executor*, size_t, const gs_tensor*, size_t, gs_output_allocator,
                 const gs_run_memory*) { return gs_status_new(GS_UNSUPPORTED, "only run"); }};

}  // namespace
}  // namespace gs::hybrid

GS_PLUGIN_WITH_STATE(gs::hybrid::StandIn,
                     {"lowering.compiler", GS_LOWERING_ID, &gs::hybrid::kTable})
