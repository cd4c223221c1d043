// POST /v1/embeddings
#include <boost/beast/core/detail/base64.hpp>
#include <cmath>

#include "openai/encoder_routes.hpp"
#include "openai/text_model.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxEmbeddingInputs = 2048;

struct EmbeddingForm {
  std::string model;
  std::optional<size_t> dimensions;
  bool is_base64;
};

std::string Base64Of(std::span<const float> row) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(row.size_bytes()), '\0');
  base64::encode(text.data(), row.data(), row.size_bytes());
  return text;
}

void ScaleToUnitLength(std::span<float> row) {
  double sum = 0;
  for (const double value : row) sum += value * value;
  if (sum == 0) return;
  for (float& value : row) value = static_cast<float>(value / std::sqrt(sum));
}

Response EmbeddingsReply(const EmbeddingForm& form, EncoderJob& job) {
  const size_t width = job.rows.size() / job.texts.size();
  Json reply = {{"object", "list"},
                {"model", form.model},
                {"usage", {{"prompt_tokens", job.tokens()}, {"total_tokens", job.tokens()}}}};
  Json& data = reply["data"];
  for (size_t index = 0; index < job.texts.size(); ++index) {
    const std::span row(&job.rows[index * width], form.dimensions.value_or(width));
    if (form.dimensions) ScaleToUnitLength(row);
    data.push_back({{"object", "embedding"}, {"index", index}});
    data.back()["embedding"] = form.is_base64 ? Json(Base64Of(row)) : Json(row);
  }
  return JsonResponse(reply);
}

Encoding TokenizedInput(const EncoderQueue& encoder, const Json& input) {
  if (input.is_string()) {
    const auto& text = input.get_ref<const std::string&>();
    return encoder.Tokenize({.text = text.data(), .text_bytes = text.size()});
  }
  const std::vector<int32_t> ids = input;
  return encoder.Tokenize({.ids = ids.data(), .id_count = ids.size()});
}

}  // namespace

void AnswerEmbeddings(const Catalogue& catalogue, const Request& request, const ReplyPtr& reply) {
  Json body = ReadBody(request.body);
  TextModel& model = TextModelFor(catalogue, body, "embedder");
  EncoderJob job{.arrival = request.arrival, .reply = reply, .ticket = model.Admit()};
  const Json format = body.value("encoding_format", Json("float"));
  if (format != "float" && format != "base64") {
    RefuseKey("encoding_format", "expected float or base64");
  }
  const EmbeddingForm form{model.name(),
                           CountIn(body, "dimensions", 1, model.description().at("output_size")),
                           format == "base64"};
  for (const Json& input : TakeInputs(body, "input", kMaxEmbeddingInputs)) {
    try {
      job.texts.push_back(TokenizedInput(model.encoder(), input));
    } catch (const Error& error) {
      throw Refusal(400, StrCat("input ", job.texts.size(), ": ", error.what()),
                    error.code() == GS_OUT_OF_RANGE ? "context_length_exceeded" : "", "input");
    }
  }
  job.answer = [form](EncoderJob& done) { return EmbeddingsReply(form, done); };
  model.encoder().Add(std::move(job));
}

}  // namespace gs::serve
