// A gear spares a run's overhead, which hardly grows with the sizes, so the commonest shapes are
// the ones worth a trial.
#include "tuning/survey.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "gearshift/cpp/stopwatch.hpp"
#include "tensors/made_inputs.hpp"

namespace gs::model {
namespace {

constexpr size_t kMostRounds = 200;
constexpr size_t kSamplesOfTheRest = 64;
constexpr size_t kStrangersToChooseFrom = 16;
constexpr double kTimeForTrials = 0.9;

struct MadeRequest {
  MadeRequest(const OpenAxes& axes, const OpenSizes& open_sizes)
      : sizes(open_sizes), tensors(MakeInputs(axes.inputs(), axes.ShapesOf(sizes), 0)) {}
  MadeRequest(MadeRequest&&) = default;

  OpenSizes sizes;
  std::vector<HostTensor> tensors;
  std::vector<gs_tensor> views = Views(tensors);
};

class Surveyor {
 public:
  Surveyor(TestBench& bench, const OpenAxes& axes, const Traffic& traffic, double seconds)
      : bench_(bench),
        axes_(axes),
        traffic_(traffic),
        fallback_(bench.LoadFallback()),
        budget_ms_(seconds * 1000) {}

  Survey Run(size_t candidates) && {
    const std::vector<OpenSizes> shapes = traffic_.CommonestFirst();
    FindStrangers(shapes);
    const size_t tried = TryInTurn(std::span(shapes).first(std::min(candidates, shapes.size())));
    if (survey_.trials.empty() && !survey_.skipped.empty()) {
      const auto& [sizes, reason] = survey_.skipped.front();
      Fail(first_failure_, "no shape could be tried; ", axes_.Text(sizes), ": ", reason);
    }

    survey_.mean_fallback_ms = EstimateMsOf(std::span(shapes).subspan(tried));
    for (const Trial& trial : survey_.trials) {
      survey_.mean_fallback_ms += traffic_.Share(trial.sizes) * trial.fallback_ms;
    }
    return std::move(survey_);
  }

 private:
  // Returns body's failure. An interruption is none of the shape's, and is thrown.
  template <typename Body>
  OwnedStatus Attempt(const Body& body) {
    OwnedStatus failure(Guard(body));
    if (failure && failure->code == GS_CANCELLED) Check(failure.release());
    return failure;
  }

  // Two small requests of the traffic, so that every shape has another to follow.
  void FindStrangers(std::span<const OpenSizes> commonest) {
    commonest = commonest.first(std::min(commonest.size(), kStrangersToChooseFrom));
    std::vector<OpenSizes> shapes(commonest.begin(), commonest.end());
    std::ranges::sort(shapes, {}, [](const OpenSizes& sizes) {
      return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
    });
    for (size_t i = 0; i < shapes.size() && strangers_.size() < 2; ++i) {
      Attempt([&] {
        MadeRequest request(axes_, shapes[i]);
        fallback_.Time(request.views);
        strangers_.push_back(std::move(request));
      });
    }
  }

  // Returns how many there was time for.
  size_t TryInTurn(std::span<const OpenSizes> shapes) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      const double left_ms = budget_ms_ * kTimeForTrials - watch_.ms();
      survey_.ran_out_of_time = i > 0 && left_ms <= 0;
      if (survey_.ran_out_of_time) return i;
      const double turn_ms = left_ms / static_cast<double>(shapes.size() - i);
      if (const auto failure =
              Attempt([&] { survey_.trials.push_back(Try(shapes[i], turn_ms)); })) {
        if (survey_.skipped.empty()) first_failure_ = failure->code;
        survey_.skipped.push_back({shapes[i], failure->message});
      }
      fallback_.Trim();
    }
    return shapes.size();
  }

  // The fallback infers shapes only when they change, and either path finds the caches colder after
  // another request. So the request runs after a stranger and then after itself, and the two times
  // are mixed as they are in the traffic.
  double TimeAsInTraffic(TestBench::Path& path, const MadeRequest& request) {
    const auto stranger = std::ranges::find_if(
        strangers_, [&](const MadeRequest& other) { return other.sizes != request.sizes; });
    if (stranger != strangers_.end()) fallback_.Time(stranger->views);
    const double changed_ms = path.Time(request.views);
    return std::lerp(changed_ms, path.Time(request.views), traffic_.RepeatRate(request.sizes));
  }

  Trial Try(const OpenSizes& sizes, double turn_ms) {
    const Stopwatch turn;
    const MadeRequest request(axes_, sizes);
    fallback_.Time(request.views);
    TestBench::Path gear = bench_.LoadGear(axes_.ShapesOf(sizes));
    gear.Time(request.views);

    std::vector<double> fallback_ms;
    std::vector<double> gear_ms;
    std::vector<double> savings_ms;
    size_t rounds = 0;
    for (; rounds < kFewestRounds || (rounds < kMostRounds && turn.ms() < turn_ms); ++rounds) {
      // They take turns at going first, so that a drift in the machine's speed favours neither.
      const bool gear_first = rounds % 2 == 0;
      if (gear_first) gear_ms.push_back(TimeAsInTraffic(gear, request));
      fallback_ms.push_back(TimeAsInTraffic(fallback_, request));
      if (!gear_first) gear_ms.push_back(TimeAsInTraffic(gear, request));
      savings_ms.push_back(fallback_ms.back() - gear_ms.back());
    }
    return {.sizes = sizes,
            .rounds = rounds,
            .fallback_ms = Median(fallback_ms),
            .gear_ms = Median(gear_ms),
            .saving_ms = ProvenSaving(savings_ms, Median(fallback_ms)),
            .workspace_bytes = gear.workspace_bytes(),
            .own_bytes = gear.own_bytes()};
  }

  // What these shapes add to the mean request's time, from a sample drawn by their counts.
  double EstimateMsOf(std::span<const OpenSizes> shapes) {
    if (shapes.empty()) return 0;
    std::vector<double> shares(shapes.size());
    std::ranges::transform(shapes, shares.begin(),
                           [&](auto& sizes) { return traffic_.Share(sizes); });
    std::discrete_distribution<size_t> draw(shares.begin(), shares.end());
    std::mt19937_64 random;
    double total_ms = 0;
    double samples = 0;
    for (size_t i = 0; i < kSamplesOfTheRest && (samples == 0 || watch_.ms() < budget_ms_); ++i) {
      Attempt([&] {
        const MadeRequest request(axes_, shapes[draw(random)]);
        fallback_.Time(request.views);  // The first run also pays for memory.
        total_ms += TimeAsInTraffic(fallback_, request);
        ++samples;
      });
      fallback_.Trim();
    }
    return std::reduce(shares.begin(), shares.end()) * total_ms / std::max(samples, 1.0);
  }

  TestBench& bench_;
  const OpenAxes& axes_;
  const Traffic& traffic_;
  TestBench::Path fallback_;
  double budget_ms_;
  Stopwatch watch_;
  std::vector<MadeRequest> strangers_;
  Survey survey_;
  gs_code first_failure_ = GS_FAILED;
};

}  // namespace

Survey SurveyTraffic(TestBench& bench, const OpenAxes& axes, const Traffic& traffic,
                     size_t candidates, double seconds) {
  return Surveyor(bench, axes, traffic, seconds).Run(candidates);
}

}  // namespace gs::model
