// The handlers of embeddings and of reranking.
#pragma once

#include "http/reply.hpp"
#include "models/catalogue.hpp"

namespace gs::serve {

void AnswerEmbeddings(const Catalogue& catalogue, const Request& request, const ReplyPtr& reply);

// Cohere's form is also Jina's and vLLM's. The other is that of text-embeddings-inference.
enum class RerankForm { kCohere, kTei };
void AnswerRerank(const Catalogue& catalogue, RerankForm form, const Request& request,
                  const ReplyPtr& reply);

}  // namespace gs::serve
