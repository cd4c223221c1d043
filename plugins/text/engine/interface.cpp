#include "engine/interface.hpp"

#include "engine/encoder.hpp"
#include "engine/generator.hpp"

struct gs_text_engine {
  gs_text_engine(gs::Host host, const gs_model_source& source, const gs::OptionList& options)
      : model(host, source, options) {
    if (model.info().kind == GS_CHECKPOINT_DECODER) {
      generator = std::make_unique<gs::text::Generator>(model);
    }
  }

  gs::text::Model model;
  gs::text::Encoder encoder{model};
  std::unique_ptr<gs::text::Generator> generator;  // Null unless the model is a decoder.
};

namespace gs::text {
namespace {

Generator& GeneratorOf(gs_text_engine* engine) {
  RequireSupport(engine->generator != nullptr, "this ", engine->model.info().architecture,
                 " model is an encoder, so it cannot generate");
  return *engine->generator;
}

Encoder& EncoderOf(gs_text_engine* engine) {
  RequireSupport(engine->generator == nullptr, "this ", engine->model.info().architecture,
                 " model is a decoder, so it cannot embed or rank");
  return engine->encoder;
}

gs_status* OpenEngine(void* self, const gs_model_source* source, gs_options options,
                      gs_text_engine** out) {
  return Guard([&] {
    const Host host = Host::FromSelf(self);
    *out =
        new gs_text_engine(host, ReadStruct(source), CheckedOptions(host, "text.engine", options));
  });
}

gs_status* DescribeEngine(gs_text_engine* engine, gs_text_sink out) {
  return Guard([&] { Write(out, engine->model.Describe()); });
}

gs_status* ReportStatistics(gs_text_engine* engine, gs_text_sink out) {
  return Guard([&] {
    Write(out, engine->generator ? engine->generator->Statistics() : engine->encoder.Statistics());
  });
}

gs_status* ReportGears(gs_text_engine* engine, gs_text_sink out) {
  return Guard([&] { Write(out, engine->model.Gears()); });
}

gs_status* SubmitRequest(gs_text_engine* engine, const char* json, size_t bytes,
                         gs_text_listener listener, gs_request_id* out) {
  return Guard([&] { *out = GeneratorOf(engine).Submit({json, bytes}, listener); });
}

void CancelRequest(gs_text_engine* engine, gs_request_id id) {
  gs_status_free(Guard([&] { GeneratorOf(engine).Cancel(id); }));
}

gs_status* RunStep(gs_text_engine* engine, gs_interruption interruption, gs_text_step* out) {
  return Guard([&] { *out = GeneratorOf(engine).Step(interruption); });
}

gs_status* EncodeInputs(gs_text_engine* engine, const gs_encoder_input* inputs, size_t count,
                        gs_interruption interruption, float* out) {
  return Guard([&] { EncoderOf(engine).Encode({inputs, count}, interruption, out); });
}

gs_status* TokenizeInput(gs_text_engine* engine, const gs_encoder_input* input, gs_id_sink out) {
  return Guard([&] {
    const Encoding text = EncoderOf(engine).Tokenize(*input);
    out.write(out.context, text.ids.data(), text.types.data(), text.ids.size());
  });
}

gs_token TokenOfEngine(gs_text_engine* engine, int32_t id) {
  const Tokenizer* tokenizer = engine->model.tokenizer();
  if (tokenizer == nullptr) return {.bytes = ""};
  const std::string_view bytes = tokenizer->TokenBytes(id);
  return {bytes.data(), bytes.size(), tokenizer->IsSpecial(id) ? 1 : 0};
}

}  // namespace

const gs_text kInterface = {.struct_size = sizeof(gs_text),
                            .open = OpenEngine,
                            .close = [](gs_text_engine* engine) { delete engine; },
                            .describe = DescribeEngine,
                            .statistics = ReportStatistics,
                            .gears = ReportGears,
                            .submit = SubmitRequest,
                            .cancel = CancelRequest,
                            .step = RunStep,
                            .encode = EncodeInputs,
                            .tokenize = TokenizeInput,
                            .token = TokenOfEngine};

}  // namespace gs::text
