// A JSON schema. Any walk that its guide allows must be able to go on, and end as JSON.
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "fuzz/harness.hpp"
#include "schema/schema.hpp"

namespace gs::fuzz {
namespace {

void WalkSchema(std::string_view input) {
  constexpr size_t kBytes = 256;
  std::string bytes(kBytes, 0);
  std::iota(bytes.begin(), bytes.end(), 0);
  std::vector<std::string_view> vocabulary;
  for (const char& byte : bytes) vocabulary.emplace_back(&byte, 1);
  const text::SortedTokens tokens(vocabulary);
  std::minstd_rand random(input.size());

  Attempt([&] {
    text::SchemaGuide guide(text::CompileSchema(input), tokens, {});
    std::string written;
    while (written.size() < 200 && !guide.is_finished()) {
      std::vector<int32_t> allowed;
      for (int32_t id = 0; id < int32_t{kBytes}; ++id) {
        if (guide.Allows(id)) allowed.push_back(id);
      }
      if (allowed.empty()) Report("the guide came to a dead end after " + written);
      const int32_t id = allowed[random() % allowed.size()];
      guide.Accept(id);
      written += tokens.BytesOf(id);
    }
    if (guide.is_finished() && !nlohmann::json::accept(written)) Report(written + " is not JSON");
  });
}

const Target kSchemaTarget(WalkSchema);

}  // namespace
}  // namespace gs::fuzz
