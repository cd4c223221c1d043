// POST /v1/rerank, /v2/rerank and /rerank
#include <algorithm>
#include <cmath>

#include "openai/encoder_routes.hpp"
#include "openai/text_model.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxDocuments = 4096;
constexpr size_t kMaxBytesOfPairs = size_t{64} << 20;

struct Ranking {
  RerankForm form;
  std::string model;
  std::string activation;
  bool keeps_raw_scores;
  size_t top_count;
  std::vector<std::string> documents;  // Empty unless they are to be returned.
};

// From 0 to 1. Of several labels, the last means relevant.
double RelevanceOf(std::span<const float> scores, const std::string& activation) {
  const double score = scores.back();
  if (activation == "Sigmoid") return score;
  if (activation == "Tanh") return (score + 1) / 2;
  double odds_against = scores.size() == 1 ? std::exp(-score) : 0;
  for (const double other : scores.first(scores.size() - 1))
    odds_against += std::exp(other - score);
  return 1 / (1 + odds_against);
}

Response RankingReply(const Ranking& ranking, const EncoderJob& job) {
  const size_t width = job.rows.size() / job.texts.size();
  std::vector<std::pair<double, size_t>> order;
  for (size_t index = 0; index < job.texts.size(); ++index) {
    const std::span scores(&job.rows[index * width], width);
    order.emplace_back(
        ranking.keeps_raw_scores ? -scores.back() : -RelevanceOf(scores, ranking.activation),
        index);
  }
  std::ranges::sort(order);
  order.resize(std::min(order.size(), ranking.top_count));

  const bool is_tei = ranking.form == RerankForm::kTei;
  Json results = Json::array();
  for (const auto& [negated, index] : order) {
    results.push_back({{"index", index}, {is_tei ? "score" : "relevance_score", -negated}});
    if (ranking.documents.empty()) continue;
    (is_tei ? results.back() : results.back()["document"])["text"] = ranking.documents[index];
  }
  if (is_tei) return JsonResponse(results);
  return JsonResponse(
      {{"id", NewReplyId("rerank-")},
       {"model", ranking.model},
       {"results", results},
       {"usage", {{"prompt_tokens", job.tokens()}, {"total_tokens", job.tokens()}}}});
}

std::vector<std::string> DocumentsIn(const Json& body, const char* key, size_t query_bytes) {
  const auto given = body.find(key);
  if (given == body.end() || !given->is_array() || given->empty() ||
      given->size() > kMaxDocuments) {
    RefuseKey(key, StrCat("expected a list of 1 to ", kMaxDocuments, " texts"));
  }
  std::vector<std::string> documents;
  size_t bytes = 0;
  for (const Json& document : *given) {
    const Json& text = document.contains("text") ? document.at("text") : document;
    if (!text.is_string()) RefuseKey(key, StrCat("number ", documents.size(), " is not text"));
    bytes += query_bytes + documents.emplace_back(text.get<std::string>()).size();
  }
  if (bytes > kMaxBytesOfPairs) {
    RefuseKey(key, StrCat("with the query, they come to more than ", kMaxBytesOfPairs, " bytes"));
  }
  return documents;
}

}  // namespace

void AnswerRerank(const Catalogue& catalogue, RerankForm form, const Request& request,
                  const ReplyPtr& reply) {
  const Json body = ReadBody(request.body);
  TextModel& model = TextModelFor(catalogue, body, "reranker");
  EncoderJob job{.arrival = request.arrival, .reply = reply, .ticket = model.Admit()};
  // Others serve Cohere's form at /rerank too.
  if (body.contains("documents")) form = RerankForm::kCohere;
  const bool is_tei = form == RerankForm::kTei;
  if (!body.value("query", Json()).is_string()) RefuseKey("query", "expected a text");
  const std::string query = body.at("query");
  Ranking ranking{.form = form,
                  .model = model.name(),
                  .activation = model.description().at("score_activation"),
                  .keeps_raw_scores = SwitchIn(body, "raw_scores"),
                  .top_count = CountIn(body, "top_n", 1, SIZE_MAX).value_or(SIZE_MAX),
                  .documents = DocumentsIn(body, is_tei ? "texts" : "documents", query.size())};
  for (const std::string& document : ranking.documents) {
    job.texts.push_back(
        model.encoder().Tokenize({query.data(), query.size(), document.data(), document.size()}));
  }
  if (!SwitchIn(body, is_tei ? "return_text" : "return_documents")) ranking.documents.clear();
  job.answer = [kept = std::move(ranking)](EncoderJob& done) { return RankingReply(kept, done); };
  model.encoder().Add(std::move(job));
}

}  // namespace gs::serve
