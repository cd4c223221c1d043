// A checkpoint behind the server. Its thread steps the engine for as long as there is work.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "models/catalogue.hpp"
#include "openai/encoder_queue.hpp"
#include "openai/generations.hpp"

namespace gs::serve {

class TextModel : public ServedModel {
 public:
  using ServedModel::ServedModel;

  std::string Locate() override;
  void Load(const RankSetup& setup) override;
  void Work(Ranks& ranks) override;
  void Unload() override;
  void Stop() override;
  void UpdateMetrics() override { work_->UpdateMetrics(); }
  Json Gears() const override;
  std::string kind() const override;

  // Once it is ready. Only the one of the last two that fits its kind may be called.
  const Json& description() const { return description_; }
  Generations& generations() { return static_cast<Generations&>(*work_); }
  EncoderQueue& encoder() { return static_cast<EncoderQueue&>(*work_); }

 private:
  void Wake();
  bool AwaitWork(bool has_more);
  gs_text_step Step(bool is_alone);

  std::unique_ptr<TextWork> work_;  // Outlives the engine, whose closing ends what is unfinished.
  std::unique_ptr<TextEngine> engine_;
  Json description_;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
  bool is_stopping_ = false;
};

// The model that the body names, which must be of the engine's kind `kind` and ready. A body that
// names none gets the only one of that kind.
TextModel& TextModelFor(const Catalogue& catalogue, const Json& body, std::string_view kind);

}  // namespace gs::serve
