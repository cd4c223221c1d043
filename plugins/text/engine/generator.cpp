#include "engine/generator.hpp"

#include "gearshift/io/step_output.hpp"

namespace gs::text {
namespace {

// With more, a step is busy enough, and its sizes would vary too much for gears.
constexpr size_t kMostDraftingSequences = 4;
constexpr uint64_t kLeastIdleBytes = uint64_t{8} << 20;
constexpr size_t kMostWarnedKeys = 32;

const gs_status kRequestCancelled{sizeof(gs_status), "the request was cancelled", nullptr,
                                  GS_CANCELLED};

// The host's memory is taken only where it is written, so idle pages cost what they would not on a
// device, or in a cache whose size the user chose.
size_t IdlePagesOf(const Model& model) {
  const gs_checkpoint_info& info = model.info();
  if (const auto bytes = model.settings().prefix_bytes) {
    return *bytes / info.page_bytes;
  }
  if (!model.is_on_cpu() || model.settings().kv_bytes) return model.pages();
  return std::max(info.bytes / 10, kLeastIdleBytes) / info.page_bytes;
}

SchedulerLimits LimitsOf(const Model& model) {
  return {.page_tokens = model.info().page_tokens,
          .pages = model.pages(),
          .idle_pages = IdlePagesOf(model),
          .sequences = model.settings().max_sequences,
          .step_tokens = model.step_tokens(),
          .chunk_tokens = model.settings().chunk_tokens.value_or(SIZE_MAX)};
}

Generation& GenerationOf(const Slice& slice) { return static_cast<Generation&>(*slice.sequence); }

// Gives what the step is made of.
ChunkPace::Step BeginSlices(std::span<const Slice> slices) {
  ChunkPace::Step step;
  for (const Slice& slice : slices) {
    GenerationOf(slice).StopWaiting();
    if (slice.sequence->is_decoding()) {
      ++step.decoding;
      continue;
    }
    for (size_t at = slice.begin; at < slice.end; ++at) step.prompt_work += WorkOfToken(at);
  }
  return step;
}

}  // namespace

Generator::Generator(Model& model)
    : model_(model),
      dialect_(model.tokenizer() != nullptr ? LearnDialect(*model.tokenizer(), model.end_ids())
                                            : Dialect()),
      guides_(model.tokenizer(), dialect_, model.end_ids(), model.vocabulary()),
      is_paced_(!model.settings().chunk_tokens),
      most_drafts_(model.settings().speculation),
      scheduler_(LimitsOf(model)),
      decoder_(model) {}

Generator::~Generator() {
  for (const auto& [id, generation] : generations_) generation->EndWith(kRequestCancelled);
  for (const auto& generation : std::exchange(submitted_, {})) {
    generation->EndWith(kRequestCancelled);
  }
}

gs_request_id Generator::Submit(std::string_view json, gs_text_listener listener) {
  Require(listener.receive != nullptr, "a request needs a listener");
  Request request = ReadRequest(json, model_.vocabulary());
  Prompt prompt = PromptOf(request, model_.tokenizer(), dialect_);
  RequireFit(prompt.ids);
  WarnOfKeys(request.unknown_keys);
  auto guide = guides_.For(request.schema, request.chat ? &*request.chat : nullptr, prompt.thought);
  auto generation = std::make_unique<Generation>(model_, dialect_, std::move(request),
                                                 std::move(prompt), std::move(guide), listener);
  const std::lock_guard lock(mutex_);
  generation->id = ++last_id_;
  submitted_.push_back(std::move(generation));
  return last_id_;
}

void Generator::Cancel(gs_request_id id) {
  const std::lock_guard lock(mutex_);
  cancelled_.push_back(id);
}

void Generator::RequireFit(std::span<const Token> prompt) const {
  Require(!prompt.empty(), "the prompt has no tokens");
  if (prompt.size() > model_.context()) {
    const bool is_cut = model_.context() < model_.info().context;
    Fail(GS_OUT_OF_RANGE, "the prompt has ", prompt.size(), " tokens, but the context holds ",
         model_.context(), is_cut ? ", which is all that fits kv_bytes" : "");
  }
  const Token highest = std::ranges::max(prompt);
  Require(std::cmp_less(highest, model_.info().vocabulary), "the tokenizer gave the id ", highest,
          ", but the model has only ", model_.info().vocabulary);
}

void Generator::WarnOfKeys(const std::vector<std::string>& complaints) {
  for (const std::string& complaint : complaints) {
    std::unique_lock lock(mutex_);
    if (warned_keys_.size() == kMostWarnedKeys || !warned_keys_.insert(complaint).second) continue;
    lock.unlock();
    model_.host().Log(GS_LOG_WARNING, complaint, " (ignored)");
  }
}

gs_text_step Generator::Step(gs_interruption interruption) {
  TakeMail();
  Draft();
  gs_text_step step{.struct_size = sizeof(step)};
  const Stopwatch watch;
  const std::span slices = scheduler_.Plan(is_paced_ ? &pace_ : nullptr);
  ChunkPace::Step timed = BeginSlices(slices);
  OwnedStatus failure(Guard([&] { Run(slices, interruption, step); }));
  if (failure) {
    GiveUp(slices, *failure);
  } else {
    size_t first_pick = 0;
    for (const Slice& slice : slices) {
      Deliver(slice, first_pick);
      first_pick += slice.pick_count();
    }
    timed.seconds = watch.seconds();
    pace_.Observe(timed);
  }
  step.has_more = PublishCounts();
  Check(failure.release());
  return step;
}

void Generator::TakeMail() {
  std::unique_lock lock(mutex_);
  auto submitted = std::exchange(submitted_, {});
  const auto cancelled = std::exchange(cancelled_, {});
  published_counts_.waiting += submitted.size();
  lock.unlock();
  for (std::unique_ptr<Generation>& generation : submitted) {
    generation->Begin();
    if (generation->has_ended()) continue;
    scheduler_.Add(*generation);
    const gs_request_id id = generation->id;
    generations_.emplace(id, std::move(generation));
  }
  for (const gs_request_id id : cancelled) {
    const auto found = generations_.find(id);
    if (found == generations_.end()) continue;
    found->second->EndWith(kRequestCancelled);
    Retire(*found->second);
  }
}

void Generator::Draft() {
  const std::span running = scheduler_.running();
  if (most_drafts_ == 0 || running.size() > kMostDraftingSequences) return;
  if (!std::ranges::all_of(running, &Sequence::is_decoding)) return;
  for (Sequence* sequence : running) {
    static_cast<Generation*>(sequence)->Draft(draft_price_.value(), most_drafts_);
  }
}

void Generator::Run(std::span<const Slice> slices, gs_interruption interruption,
                    gs_text_step& step) {
  if (slices.empty()) return;
  const bool is_decoding =
      std::ranges::all_of(slices, [](const Slice& slice) { return slice.sequence->is_decoding(); });
  size_t drafts = 0;
  for (const Slice& slice : slices) {
    step.tokens += slice.size();
    drafts += slice.sequence->draft.size();
  }
  step.is_decoding = is_decoding;

  const Decoder::Outcome run = decoder_.Run(slices, is_decoding, interruption);
  if (is_decoding) draft_price_.Observe({slices.size(), run.is_on_gear, drafts, run.seconds});
  ++counts_.steps;
  counts_.decoding_steps += is_decoding ? 1 : 0;
  counts_.gear_steps += run.is_on_gear ? 1 : 0;
  counts_.drafted_tokens += drafts;
}

// A draft's token stands only if the sequence chooses that very token, as it would have without.
void Generator::Deliver(const Slice& slice, size_t first_pick) {
  Generation& generation = GenerationOf(slice);
  const size_t known = generation.tokens.size();
  const OwnedStatus failure(Guard([&] {
    for (size_t position = slice.first_pick; position < slice.end; ++position) {
      if (position >= known && generation.tokens[position] != generation.draft[position - known]) {
        return;
      }
      generation.Take(position, decoder_.PredictionOf(first_pick + position - slice.first_pick),
                      scratch_);
      if (generation.has_ended()) return;
    }
  }));
  if (failure) generation.EndWith(*failure);

  const size_t gained = generation.tokens.size() - known;
  counts_.new_tokens += gained;
  counts_.accepted_tokens += std::max<size_t>(gained, 1) - 1;
  Scheduler::Advance(slice);
  if (generation.has_ended()) Retire(generation);
}

void Generator::GiveUp(std::span<const Slice> slices, const gs_status& failure) {
  scheduler_.Abandon();
  if (failure.code == GS_CANCELLED) return;
  for (const Slice& slice : slices) {
    GenerationOf(slice).EndWith(failure);
    Retire(GenerationOf(slice));
  }
}

void Generator::Retire(Generation& generation) {
  if (generation.has_run) counts_.prompt_tokens += generation.prompt_tokens;
  counts_.cached_tokens += generation.cached_tokens;
  scheduler_.Remove(generation);
  generations_.erase(gs_request_id{generation.id});
}

// Tells whether any request is left.
bool Generator::PublishCounts() {
  const PagePool& pool = scheduler_.pool();
  counts_.running = scheduler_.running().size();
  counts_.waiting = scheduler_.waiting_count();
  counts_.pages_in_use = pool.size() - pool.available();
  counts_.pages_touched = pool.touched();
  counts_.preemptions = scheduler_.preemptions();
  const std::lock_guard lock(mutex_);
  published_counts_ = counts_;
  return !generations_.empty() || !submitted_.empty();
}

std::string Generator::Statistics() const {
  std::unique_lock lock(mutex_);
  Counts counts = published_counts_;
  counts.waiting += submitted_.size();
  lock.unlock();
  return JsonText({{"running", counts.running},
                   {"waiting", counts.waiting},
                   {"pages", model_.pages()},
                   {"pages_in_use", counts.pages_in_use},
                   {"pages_touched", counts.pages_touched},
                   {"steps", counts.steps},
                   {"decoding_steps", counts.decoding_steps},
                   {"gear_steps", counts.gear_steps},
                   {"prompt_tokens", counts.prompt_tokens},
                   {"cached_tokens", counts.cached_tokens},
                   {"new_tokens", counts.new_tokens},
                   {"drafted_tokens", counts.drafted_tokens},
                   {"accepted_tokens", counts.accepted_tokens},
                   {"preemptions", counts.preemptions}});
}

}  // namespace gs::text
