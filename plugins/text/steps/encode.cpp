// text.embed and text.rerank, which run an encoder.
#include <algorithm>
#include <optional>

#include "gearshift/steps/amounts.hpp"
#include "steps/requests.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"

namespace gs::text {
namespace {

struct EncoderInput {
  std::string text;
  std::optional<std::string> pair;
  std::vector<int32_t> ids;
};

gs_encoder_input ViewOf(const EncoderInput& input) {
  return {.text = input.text.data(),
          .text_bytes = input.text.size(),
          .pair = input.pair ? input.pair->data() : nullptr,
          .pair_bytes = input.pair ? input.pair->size() : 0,
          .ids = input.ids.empty() ? nullptr : input.ids.data(),
          .id_count = input.ids.size()};
}

// Gives a list of numbers for each input, or null on a rank that has nothing to show.
Json RunEncoder(const StepCall& call, Runner& runner, const std::vector<EncoderInput>& inputs,
                const char* kind) {
  Json rows;
  const auto work = [&](RankEngine& rank) {
    const std::string found = rank.description().at("kind");
    RequireSupport(found == kind, call.Text("model"), ": the model's kind is ", found, ", not ",
                   kind);
    std::vector<gs_encoder_input> views;
    for (const size_t i : rank.ShareOf(inputs.size())) views.push_back(ViewOf(inputs[i]));
    const size_t width = rank.description().at("output_size");
    std::vector<float> numbers(views.size() * width);
    rank.engine().Encode(views, numbers.data());
    Json own = Json::array();
    for (const float* row = numbers.data(); own.size() < views.size(); row += width) {
      own.push_back(std::vector(row, row + width));
    }
    rows = rank.GatherItems(own);
  };
  if (!runner.Run({}, work)) return nullptr;
  if (const uint64_t count = runner.statistics().at("truncated"); count > 0) {
    call.host().Log(GS_LOG_WARNING, count, " of ", inputs.size(),
                    " texts were longer than the model takes, and lost their ends");
  }
  return rows;
}

EncoderInput TextToEmbed(const GivenRequest& request) {
  const char* key = request.keys.contains("prompt") ? "prompt" : "input";
  const Json value = request.keys.value(key, Json());
  if (value.is_string()) return {.text = value};
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= INT32_MAX; };
  Require(value.is_array() && !value.empty() && std::all_of(value.begin(), value.end(), is_id),
          request.place, R"(: it needs "prompt" or "input", with text or a list of ids)");
  return {.ids = value};
}

std::vector<GivenRequest> RankingRequestsOf(const StepCall& call) {
  const bool has_query = call.Has("query");
  Require(has_query == call.Has("document") && has_query != call.Has("requests"),
          "give either --query with --document, or --requests");
  if (!has_query) return RequestsOf(call);
  return {{{{"query", call.Text("query")}, {"documents", call.Texts("document")}}, "--query"}};
}

void AddPairs(const GivenRequest& request, std::vector<EncoderInput>& pairs) {
  const Json query = request.keys.value("query", Json());
  const Json documents = request.keys.value("documents", Json());
  const auto is_text = [](const Json& value) { return value.is_string(); };
  Require(is_text(query) && documents.is_array() &&
              std::all_of(documents.begin(), documents.end(), is_text),
          request.place, R"(: it needs "query", a text, and "documents", a list of texts)");
  for (const Json& document : documents) pairs.push_back({query, document.get<std::string>()});
}

// The best first. Of several labels, the last is taken to mean relevant.
Json RankingOf(const Json& rows, size_t first, size_t count) {
  std::vector<std::pair<double, size_t>> order;
  order.reserve(count);
  for (size_t i = 0; i < count; ++i) order.emplace_back(-rows[first + i].back().get<double>(), i);
  std::ranges::sort(order);
  Json ranking = Json::array();
  for (const auto& [negated, index] : order) {
    ranking.push_back({{"index", index}, {"score", -negated}});
  }
  return ranking;
}

}  // namespace

void Embed(const StepCall& call) {
  std::vector<EncoderInput> texts;
  for (const GivenRequest& request : RequestsOf(call)) texts.push_back(TextToEmbed(request));
  Runner runner(call);
  const Json embeddings = RunEncoder(call, runner, texts, "embedder");
  if (embeddings.is_null()) return;
  call.SetJson("embeddings", JsonText(embeddings));
  runner.Report(StrCat(embeddings.size(), " embeddings of ", embeddings[0].size(),
                       " numbers each; --json prints them.\n"));
}

void Rerank(const StepCall& call) {
  const std::vector<GivenRequest> requests = RankingRequestsOf(call);
  std::vector<EncoderInput> pairs;
  for (const GivenRequest& request : requests) AddPairs(request, pairs);
  Runner runner(call);
  const Json rows = RunEncoder(call, runner, pairs, "reranker");
  if (rows.is_null()) return;

  Json rankings = Json::array();
  Table table({">request", ">index", ">score", "document"});
  size_t first = 0;
  for (const GivenRequest& request : requests) {
    const Json& documents = request.keys.at("documents");
    rankings.push_back(RankingOf(rows, first, documents.size()));
    first += documents.size();
    for (const Json& entry : rankings.back()) {
      const size_t index = entry.at("index");
      table.AddRow({StrCat(rankings.size()), StrCat(index), Decimals(entry.at("score"), 4),
                    documents[index]});
    }
  }
  call.SetJson("rankings", JsonText(rankings));
  runner.Report(table.Text());
}

}  // namespace gs::text
