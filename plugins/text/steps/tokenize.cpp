// text.tokenize: the ids that a model would get.
#include "engine/model.hpp"
#include "engine/request.hpp"
#include "steps/requests.hpp"
#include "steps/steps.hpp"

namespace gs::text {

void Tokenize(const StepCall& call) {
  const std::vector<GivenRequest> requests = RequestsOf(call);
  const Tokenizer tokenizer(call.host(), ResolveModel(call.host(), call.Text("model"), false));
  const Dialect dialect = LearnDialect(tokenizer, tokenizer.stop_ids());
  Json results = Json::array();
  std::string summary;
  for (const GivenRequest& given : requests) {
    call.host().ThrowIfCancelled();
    const auto encode = [&] {
      const Request request = ReadRequest(JsonText(given.keys), tokenizer.vocabulary_size());
      return PromptOf(request, &tokenizer, dialect).ids;
    };
    const std::vector<Token> ids = WithContext(encode, given.place);
    results.push_back({{"ids", ids}, {"text", tokenizer.Decode(ids, GS_DECODE_KEEP_SPECIAL)}});
    summary += JsonText(results.back().at("ids")) + '\n';
  }
  call.SetJson("requests", JsonText(results));
  call.SetSummary(summary);
}

}  // namespace gs::text
