#include "openai/text_model.hpp"

#include "gearshift/draft/checkpoint.h"
#include "gearshift/steps/job.hpp"
#include "openai/wire.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {
namespace {

TextModel* IfOfKind(ServedModel& model, std::string_view kind) {
  auto* text = dynamic_cast<TextModel*>(&model);
  if (text == nullptr) return nullptr;
  text->RequireReady();
  return text->description().at("kind") == kind ? text : nullptr;
}

}  // namespace

std::string TextModel::Locate() {
  const auto reader =
      host().Acquire<gs_checkpoint_reader>("checkpoint.reader", nullptr, GS_CHECKPOINT_READER_ID);
  std::string path;
  Check(reader->resolve(reader.self, settings().path.c_str(), 0, SinkInto(path)));
  return path;
}

void TextModel::Load(const RankSetup& setup) {
  // Mixed traffic would take thousands of requests to fill more, with memory growing meanwhile.
  const OptionList few_gears = {{"auto_gear_count", "8"}};
  engine_ = std::make_unique<TextEngine>(host(), setup.source, OptionsOf(setup, few_gears));
  description_ = Json::parse(engine_->Describe());
  const auto wake = [this] { Wake(); };
  if (description_.at("kind") == "decoder") {
    work_ = std::make_unique<Generations>(*engine_, name(), metrics(), wake);
  } else {
    const EncoderQueue::Sizes sizes{description_.at("output_size"), description_.at("step_tokens")};
    work_ = std::make_unique<EncoderQueue>(*engine_, sizes, metrics(), wake);
  }
}

void TextModel::Work(Ranks& ranks) {
  OwnedStatus failure(Guard([&] {
    for (gs_text_step step{}; AwaitWork(step.has_more != 0);) step = Step(!ranks.is_group());
  }));
  work_->RefuseAll(Refusal(503, StrCat("the model '", name(), "' has stopped",
                                       failure ? StrCat(": ", failure->message) : "")));
  Check(failure.release());
}

// A step that fails has ended its own requests, and the others go on. Ranks cannot go on from it.
gs_text_step TextModel::Step(bool is_alone) {
  gs_text_step step{.struct_size = sizeof(step), .has_more = 1};
  OwnedStatus failure(Guard([&] { step = work_->Step(); }));
  if (failure && (!is_alone || failure->code == GS_CANCELLED)) Check(failure.release());
  if (failure) host().Log(GS_LOG_ERROR, "model '", name(), "': ", failure->message);
  if (step.tokens > 0) {
    tuner().AfterStep(step.is_decoding != 0);
  } else {
    tuner().WhileIdle();
  }
  return step;
}

void TextModel::Unload() {
  if (work_) work_->RefuseAll(Refusal(503, "the server has stopped"));  // Those that came late.
  engine_.reset();
  work_.reset();
}

void TextModel::Stop() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  woken_.notify_one();
}

void TextModel::Wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

// False once it is to stop.
bool TextModel::AwaitWork(bool has_more) {
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, tuner().patience(), [&] { return has_more || is_woken_ || is_stopping_; });
  is_woken_ = false;
  return !is_stopping_;
}

Json TextModel::Gears() const { return Json::parse(engine_->Gears()); }

std::string TextModel::kind() const {
  if (!is_ready()) return "";
  if (description_.at("kind") == "embedder") return "embedding";
  if (description_.at("kind") == "reranker") return "rerank";
  return description_.at("has_chat_template") ? "chat" : "completion";
}

TextModel& TextModelFor(const Catalogue& catalogue, const Json& body, std::string_view kind) {
  if (body.contains("model")) {
    if (!body.at("model").is_string()) RefuseKey("model", "expected a name");
    ServedModel& named = catalogue.Find(body.at("model").get_ref<const std::string&>());
    if (TextModel* model = IfOfKind(named, kind)) return *model;
    RefuseKey("model", StrCat("the kind of '", named.name(), "' is ", named.kind(),
                              ", and this route needs ", kind == "embedder" ? "an " : "a ", kind));
  }
  std::vector<TextModel*> fitting;
  for (const auto& each : catalogue.models()) {
    if (TextModel* model = IfOfKind(*each, kind)) fitting.push_back(model);
  }
  if (fitting.size() != 1) {
    RefuseKey("model", StrCat("name one, since the server has ", fitting.size(), ' ', kind, 's'));
  }
  return *fitting[0];
}

}  // namespace gs::serve
