#include "openai/routes.hpp"

#include <ctime>

#include "openai/encoder_routes.hpp"
#include "openai/text_model.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

void AnswerCompletion(const Catalogue& catalogue, bool is_chat, const Request& request,
                      const ReplyPtr& reply) {
  Json body = ReadBody(request.body);
  TextModel& model = TextModelFor(catalogue, body, "decoder");
  Ticket ticket = model.Admit();
  model.generations().Start(ReadCompletionRequest(std::move(body), is_chat), request.arrival, reply,
                            std::move(ticket));
}

Json ModelCard(const ServedModel& model, std::time_t created) {
  Json card = {
      {"id", model.name()}, {"object", "model"}, {"created", created}, {"owned_by", "gearshift"}};
  const auto* text = dynamic_cast<const TextModel*>(&model);
  if (text != nullptr && text->is_ready())
    card["max_model_len"] = text->description().at("context");
  return card;
}

void AddModelCardRoutes(Routes& routes, const Catalogue& catalogue) {
  const std::time_t created = std::time(nullptr);
  const auto list = [&catalogue, created](Request&, const ReplyPtr& reply) {
    Json cards = Json::array();
    for (const auto& model : catalogue.models()) cards.push_back(ModelCard(*model, created));
    reply->Send(JsonResponse({{"object", "list"}, {"data", cards}}));
  };
  const auto one = [&catalogue, created](Request& request, const ReplyPtr& reply) {
    reply->Send(JsonResponse(ModelCard(catalogue.Find(request.subject), created)));
  };
  routes.Add({"GET", "/v1/models", OpenAiError, list, true});
  routes.Add({"GET", "/v1/models/*", OpenAiError, one, true});
}

}  // namespace

void AddOpenAiRoutes(Routes& routes, const Catalogue& catalogue) {
  const auto complete = [&catalogue](bool is_chat) -> Handler {
    return [&catalogue, is_chat](Request& request, const ReplyPtr& reply) {
      AnswerCompletion(catalogue, is_chat, request, reply);
    };
  };
  const auto embed = [&catalogue](Request& request, const ReplyPtr& reply) {
    AnswerEmbeddings(catalogue, request, reply);
  };
  const auto rerank = [&catalogue](RerankForm form) -> Handler {
    return [&catalogue, form](Request& request, const ReplyPtr& reply) {
      AnswerRerank(catalogue, form, request, reply);
    };
  };
  const auto point_to_chat = [](Request&, const ReplyPtr&) {
    throw Refusal(404, "the Responses API is not served; have the client use /v1/chat/completions");
  };
  routes.Add({"POST", "/v1/chat/completions", OpenAiError, complete(true)});
  routes.Add({"POST", "/v1/completions", OpenAiError, complete(false)});
  routes.Add({"POST", "/v1/embeddings", OpenAiError, embed});
  routes.Add({"POST", "/v1/rerank", OpenAiError, rerank(RerankForm::kCohere)});
  routes.Add({"POST", "/v2/rerank", OpenAiError, rerank(RerankForm::kCohere)});
  routes.Add({"POST", "/rerank", PlainError, rerank(RerankForm::kTei)});
  routes.Add({"POST", "/v1/responses", OpenAiError, point_to_chat, true});
  AddModelCardRoutes(routes, catalogue);
}

}  // namespace gs::serve
