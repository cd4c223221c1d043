#include "engine/encoder.hpp"

#include <algorithm>
#include <array>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::text {

void Encoder::Encode(std::span<const gs_encoder_input> inputs, gs_interruption interruption,
                     float* out) {
  const size_t step_tokens = model_.step_tokens();
  std::vector<Encoding> batch;
  size_t batch_tokens = 0;
  const auto run = [&] {
    const size_t count = batch.size() * model_.info().output_size;
    Run(batch, interruption, {out, count});
    out += count;
    batch.clear();
    batch_tokens = 0;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    Encoding text = WithContext([&] { return Tokenize(inputs[i]); }, "input ", i);
    if (!batch.empty() && batch_tokens + text.ids.size() > step_tokens) run();
    batch_tokens += text.ids.size();
    batch.push_back(std::move(text));
  }
  if (!batch.empty()) run();
}

std::string Encoder::Statistics() const {
  return JsonText({{"steps", steps_.load()},
                   {"prompt_tokens", tokens_.load()},
                   {"truncated", truncated_.load()}});
}

Encoding Encoder::Tokenize(const gs_encoder_input& input) {
  Encoding text;
  if (input.ids != nullptr) {
    text.ids.assign(input.ids, input.ids + input.id_count);
    text.types.resize(input.id_count);
    if (input.types != nullptr) std::copy_n(input.types, input.id_count, text.types.begin());
  } else {
    const Tokenizer* tokenizer = model_.tokenizer();
    Require(tokenizer != nullptr, "without a tokenizer, it must be a list of ids");
    EncodeOptions options;
    if (input.pair != nullptr) options.pair.emplace(input.pair, input.pair_bytes);
    text = tokenizer->Encode({input.text, input.text_bytes}, options);
    if (text.ids.size() > model_.context()) {
      ++truncated_;
      options.max_tokens = model_.context();
      text = tokenizer->Encode({input.text, input.text_bytes}, options);
    }
  }
  Require(!text.ids.empty(), "it has no tokens");
  if (text.ids.size() > model_.context()) {
    Fail(GS_OUT_OF_RANGE, "it has ", text.ids.size(), " tokens, but the context holds ",
         model_.context());
  }
  for (const int32_t id : text.ids) {
    Require(id >= 0 && std::cmp_less(id, model_.info().vocabulary), "the id ", id,
            " is not from 0 to ", model_.info().vocabulary - 1);
  }
  return text;
}

void Encoder::Run(std::span<const Encoding> texts, gs_interruption interruption,
                  std::span<float> out) {
  std::vector<int32_t> ids;
  std::vector<int32_t> types;
  std::vector<int32_t> positions;
  std::vector<int32_t> starts{0};
  for (const Encoding& text : texts) {
    ids.insert(ids.end(), text.ids.begin(), text.ids.end());
    types.insert(types.end(), text.types.begin(), text.types.end());
    for (int32_t position = 0; position < std::ssize(text.ids); ++position) {
      positions.push_back(position);
    }
    starts.push_back(static_cast<int32_t>(ids.size()));
  }
  std::array<gs_tensor, 4> inputs{};
  const auto feed = [&](const char* name, const std::vector<int32_t>& list) {
    inputs.at(model_.InputNumber(name)) =
        MakeTensor(GS_INT32, MakeShape({std::ssize(list)}), list.data());
  };
  feed("ids", ids);
  feed("types", types);
  feed("positions", positions);
  feed("starts", starts);

  const auto allocate = [](void* room, size_t, gs_type, const gs_shape*, size_t bytes) -> void* {
    const auto& rows = *static_cast<std::span<float>*>(room);
    return bytes == rows.size_bytes() ? rows.data() : nullptr;
  };
  model_.Run(inputs, {&out, allocate}, interruption);
  ++steps_;
  tokens_ += ids.size();
}

}  // namespace gs::text
