// A request of the text engine, whose sampling options must then be safe to draw with.
#include <algorithm>

#include "engine/request.hpp"
#include "fuzz/harness.hpp"

namespace gs::fuzz {
namespace {

constexpr text::Token kVocabulary = 100;

void ReadAndSample(std::string_view input) {
  Attempt([&] {
    const text::Request request = text::ReadRequest(input, kVocabulary);
    const auto is_known = [](text::Token id) { return id >= 0 && id < kVocabulary; };
    if (!std::ranges::all_of(request.ids, is_known)) Report("a prompt's id is out of range");
    text::Sampler sampler(request.sampling, request.ids);
    text::Lottery lottery;
    for (int turn = 0; turn < 4; ++turn) {
      std::vector<float> row(kVocabulary);
      for (size_t id = 0; id < row.size(); ++id) row[id] = static_cast<float>(id % 7) - 3;
      sampler.Adjust(row);
      if (!is_known(sampler.ChooseInRow(row, lottery))) Report("a drawn id is out of range");
    }
  });
}

const Target kRequestTarget(ReadAndSample);

}  // namespace
}  // namespace gs::fuzz
