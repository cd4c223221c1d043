// text.perplexity: how well a model predicts a text, and how far it is from another model.
#include <algorithm>
#include <cmath>
#include <deque>

#include "gearshift/cpp/tokenizer.hpp"
#include "gearshift/io/text_file.hpp"
#include "gearshift/steps/amounts.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxTextBytes = size_t{256} << 20;

using Ids = std::vector<int32_t>;

bool FollowsLlamaCpp(const StepCall& call) { return call.Text("method") == "llama.cpp"; }

size_t WindowTokens(const StepCall& call, size_t context) {
  if (call.Has("context")) return call.Integer("context");
  return std::min<size_t>(context, FollowsLlamaCpp(call) ? 512 : 2048);
}

// A request for each window. One that the model expects to open with BOS has it for its first
// token.
std::vector<Json> WindowsOf(const StepCall& call, const Json& model, std::string_view text) {
  const bool is_llama = FollowsLlamaCpp(call);
  if (is_llama && text.ends_with('\n')) text.remove_suffix(1);
  const Tokenizer tokenizer(call.host(), model.at("path"));
  const uint32_t flags = GS_ENCODE_FRAMED | (is_llama ? GS_ENCODE_LITERAL : 0);
  const Ids ids = tokenizer.Encode(text, {.flags = flags}).ids;
  const size_t length = WindowTokens(call, model.at("context"));
  const size_t score_from = is_llama ? length / 2 + 1 : 1;
  const size_t shortest = std::max(is_llama ? length : 0, score_from + 1);
  Require(ids.size() >= shortest && length >= shortest, "it has ", ids.size(),
          " tokens and a window has ", length, ", but each needs ", shortest);

  const size_t most = call.Has("windows") ? call.Integer("windows") : SIZE_MAX;
  std::vector<Json> windows;
  for (size_t start = 0; start + shortest <= ids.size() && windows.size() < most; start += length) {
    Ids window(ids.data() + start, ids.data() + std::min(ids.size(), start + length));
    if (ids[0] == tokenizer.bos_id()) window[0] = ids[0];
    windows.push_back({{"prompt", window}, {"score_from", score_from}, {"max_tokens", 0}});
  }
  return windows;
}

// One model's predictions that the other's have yet to be compared with.
struct Predictions {
  void Add(const gs_text_piece& piece) {
    if (piece.prompt_logits == nullptr) return;
    const float log_sum = piece.prompt_logits[piece.token.id] - piece.token.logprob;
    for (float& logit :
         rows.emplace_back(piece.prompt_logits, piece.prompt_logits + piece.logit_count)) {
      logit -= log_sum;
    }
  }

  std::deque<std::vector<float>> rows;  // Log-probabilities.
};

double LossOf(const Completion& window) {
  window.ThrowIfFailed();
  double loss = 0;
  for (const Completion::Token& token : window.scored_prompt) loss -= token.chosen.logprob;
  return loss;
}

// The models take turns, so that neither is more than a step's rows ahead.
class Comparison {
 public:
  Comparison(const StepCall& call, const OptionList& options)
      : base_(call.host(), call.Text(call.Has("against") ? "against" : "model"), options) {}

  Json Score(RankEngine& rank, const Json& window) {
    const auto expected = std::make_shared<Completion>();
    base_.Submit(JsonText(window), [expected, rows = base_rows_](const gs_text_piece& piece) {
      expected->Add(piece);
      rows->Add(piece);
    });
    const auto own =
        rank.Submit(window, [rows = own_rows_](const gs_text_piece& piece) { rows->Add(piece); });
    double divergence = 0;
    size_t agreed = 0;
    while (!own->is_finished() || !expected->is_finished()) {
      if (!expected->is_finished() && (base_rows_->rows.empty() || own->is_finished())) {
        base_.Step();
      } else {
        rank.Step();
      }
      ComparePairs(divergence, agreed);
    }
    return {{"tokens", own->scored_prompt.size()},
            {"loss", LossOf(*own)},
            {"base_loss", LossOf(*expected)},
            {"divergence", divergence},
            {"agreed", agreed}};
  }

 private:
  void ComparePairs(double& divergence, size_t& agreed) {
    auto& expected = base_rows_->rows;
    auto& own = own_rows_->rows;
    for (; !expected.empty() && !own.empty(); expected.pop_front(), own.pop_front()) {
      const std::vector<float>& p = expected.front();
      const std::vector<float>& q = own.front();
      Require(p.size() == q.size(), "the models have ", q.size(), " and ", p.size(),
              " tokens, so they cannot be compared");
      for (size_t id = 0; id < p.size(); ++id) divergence += std::exp(p[id]) * (p[id] - q[id]);
      const bool agree =
          std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin();
      agreed += agree ? 1 : 0;
    }
  }

  TextEngine base_;
  std::shared_ptr<Predictions> base_rows_ = std::make_shared<Predictions>();
  std::shared_ptr<Predictions> own_rows_ = std::make_shared<Predictions>();
};

Json ScoreAlone(RankEngine& rank, const Json& window) {
  const auto scored = rank.Submit(window);
  rank.StepUntilDone();
  return {{"tokens", scored->scored_prompt.size()}, {"loss", LossOf(*scored)}};
}

double SumOverWindows(const Json& windows, const char* key) {
  double sum = 0;
  for (const Json& window : windows) sum += window.value(key, 0.0);
  return sum;
}

}  // namespace

void Perplexity(const StepCall& call) {
  const std::string file = call.Text("file");
  const std::string text =
      WithContext([&] { return ReadTextFile(file, kMaxTextBytes, LastLine::kAsSaved); }, file);
  const bool compares = call.Has("against") || call.Has("against_weights");
  const OptionList defaults = {{"max_sequences", "1"}};
  Json scores;
  const auto work = [&](RankEngine& rank) {
    const std::vector<Json> windows =
        WithContext([&] { return WindowsOf(call, rank.description(), text); }, file);
    OptionList base_options = EngineOptions(call, defaults);
    base_options.emplace_back("checkpoint.weights", call.Text("against_weights"));
    std::optional<Comparison> comparison;
    if (compares) comparison.emplace(call, base_options);
    Json own = Json::array();
    for (const size_t i : rank.ShareOf(windows.size())) {
      own.push_back(comparison ? comparison->Score(rank, windows[i])
                               : ScoreAlone(rank, windows[i]));
    }
    scores = rank.GatherItems(own);
  };
  Runner runner(call);
  if (!runner.Run(defaults, work)) return;

  const double tokens = SumOverWindows(scores, "tokens");
  const auto mean = [&](const char* key) { return SumOverWindows(scores, key) / tokens; };
  const auto compared = [&](double figure) { return compares ? Json(figure) : Json(); };
  SetResult(call, {{"perplexity", std::exp(mean("loss"))},
                   {"tokens", std::llround(tokens)},
                   {"windows", scores.size()},
                   {"base_perplexity", compared(std::exp(mean("base_loss")))},
                   {"kl_divergence", compared(mean("divergence"))},
                   {"top_agreement", compared(mean("agreed"))}});
  std::string summary = StrCat("Perplexity ", Decimals(std::exp(mean("loss")), 4), " over ",
                               std::llround(tokens), " tokens.\n");
  if (compares) {
    summary += StrCat("The other model's is ", Decimals(std::exp(mean("base_loss")), 4),
                      ". The KL divergence from it is ", Decimals(mean("divergence"), 6),
                      ", and the likeliest token is the same for ",
                      Decimals(100 * mean("agreed"), 1), "%.\n");
  }
  runner.Report(summary);
}

}  // namespace gs::text
