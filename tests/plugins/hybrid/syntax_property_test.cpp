// Seeded properties of the option parser: what is written is read back, and damage never crashes.
#include <random>

#include "fixture.hpp"
#include "options/joined.hpp"
#include "options/shape_plan.hpp"

namespace gs::hybrid {
namespace {

class SyntaxProperty : public ::testing::Test {
 protected:
  size_t Below(size_t bound) { return random_() % bound; }

  template <typename Items>
  auto Pick(const Items& items) {
    return items[Below(std::size(items))];
  }

  int64_t Size() { return static_cast<int64_t>(random_() >> (1 + Below(63))); }

  template <typename Make>
  auto Several(size_t fewest, const Make& make) {
    std::vector<decltype(make())> items(fewest + Below(5));
    std::ranges::generate(items, make);
    return items;
  }

  Extent AnyExtent() {
    const int64_t a = Size();
    const int64_t b = Size();
    return Pick(
        Extents{{}, Extent::Fixed(a), {Extent::Kind::kRange, std::min(a, b), std::max(a, b)}});
  }

  std::string Name() { return Pick(std::array{"x", "in:0", "a/b.c", "past + 1", "größe", "7"}); }

  // As a person might type it: spaces around separators, one of them at the end, a byte order mark.
  std::string Loosely(const std::string& text, char last_separator) {
    const auto space = [this] { return Pick(std::array{"", "", " ", "\t", "\r\n"}); };
    std::string typed = Below(4) == 0 ? "\xEF\xBB\xBF" : "";
    for (const char c : Below(2) == 0 ? text : text + last_separator) {
      const bool separates = std::string_view(",;~=[]").find(c) != std::string_view::npos;
      typed += separates ? StrCat(space(), c, space()) : StrCat(c);
    }
    return typed + space();
  }

  void Damage(std::string& text) {
    const size_t place = Below(text.size() + 1);
    const std::array pieces{",", ";", ":",  "~", "=", "[",    "]",           "-1",
                            "0", "1", "16", " ", "x", "\xFF", "99999999999", ""};
    text.replace(place, Below(3), Pick(pieces));
  }

  std::mt19937_64 random_{2026};
};

TEST_F(SyntaxProperty, ShapesAreReadBackWithAndWithoutBrackets) {
  for (int trial = 0; trial < 500; ++trial) {
    const bool named = Below(4) > 0;
    const auto entries = Several(1, [&] {
      return ShapeEntry{named ? Name() : "", Several(named ? 0 : 1, [&] { return AnyExtent(); })};
    });
    const std::string plain = Loosely(StrCat(Joined(entries, ";")), ';');
    ASSERT_TRUE(ParseShapes(plain) == entries) << plain;

    std::vector<std::string> in_brackets;
    in_brackets.reserve(entries.size());
    for (const auto& [name, extents] : entries) {
      in_brackets.push_back(StrCat(name, named ? ":[" : "[", Joined(extents, ","), ']'));
    }
    const char* separator = named ? ";" : ",";
    const std::string bracketed = Loosely(StrCat(Joined(in_brackets, separator)), *separator);
    ASSERT_TRUE(ParseShapes(bracketed) == entries) << bracketed;
  }
}

TEST_F(SyntaxProperty, GearsAreReadBack) {
  const auto value = [&] { return std::max<int64_t>(Size(), 1); };
  const auto write = [&](const auto& gears) {
    std::string text;
    for (const auto& gear : gears) text += StrCat(text.empty() ? "" : ";", Joined(gear, ","));
    return Loosely(text, ';');
  };
  for (int trial = 0; trial < 500; ++trial) {
    const auto numeric = Several(1, [&] { return Several(1, value); });
    ASSERT_EQ(ParseGearGroups(write(numeric)), numeric);
    const auto symbolic =
        Several(1, [&] { return Several(1, [&] { return SymbolValue{Name(), value()}; }); });
    ASSERT_TRUE(ParseSymbolicGears(write(symbolic)) == symbolic);
  }
}

TEST_F(SyntaxProperty, DamagedOptionsGiveAPlanThatFitsTheModelOrAnErrorThatNamesOne) {
  const gs_port x{sizeof(x), "x", GS_FLOAT32, 0, {4, {-1, 3, -1, -1}}, {"N", "", "H", "W"}};
  const gs_port m{sizeof(m), "m", GS_INT64, 0, {1, {-1}}, {"N"}};
  const std::array ports{&x, &m};
  const gs_signature signature{sizeof(signature), "model", ports.data(), ports.size()};
  const std::vector<OptionList> sound{
      {{"ge.inputShape", "m:-1;x:-1,3,-1,8"}, {"ge.dynamicDims", "1,1,8;2,2,16"}},
      {{"ge.inputShape", "x:-1,3,8,8;m:-1"}, {"ge.dynamicBatchSize", "1,2,4"}},
      {{"ge.inputShape", "x:1,3,-1,-1;m:1"}, {"ge.dynamicImageSize", "8,8;16,8"}},
      {{"gears", "N=1,H=8,W=8;N=2,H=8,W=16"}},
      {{"ge.inputShape", "1~8,3,-1,4;1~8"}},
      {{"ge.inputShape", "x:[1~8,3,-1,4];m:[2]"}},
      {{"ge.inputShape", "[1~8,3,-1,4],[2]"}}};
  const Warn ignore = [](const std::string&) {};

  int accepted = 0;
  constexpr int kTrials = 20000;
  for (int trial = 0; trial < kTrials; ++trial) {
    OptionList options = Pick(sound);
    for (size_t edits = 1 + Below(3); edits > 0; --edits) {
      Damage(options[Below(options.size())].second);
    }
    OptionList with_defaults = options;
    with_defaults.insert(
        with_defaults.end(),
        {{"input_format", "NCHW"}, {"auto_gear_count", "1"}, {"auto_gear_bytes", "1"}});
    ShapePlan plan;
    const OwnedStatus status(Guard([&] {
      plan = PlanShapes(ParseGraphOptions(OptionView(with_defaults).get()), signature, ignore);
    }));
    if (status != nullptr) {
      ASSERT_EQ(status->code, GS_INVALID_ARGUMENT) << status->message;
      const std::string_view message = status->message;
      ASSERT_TRUE(message.starts_with(options.front().first) ||
                  message.starts_with(options.back().first))
          << message;
      continue;
    }
    ++accepted;
    for (const std::vector<gs_shape>& gear : plan.gears) {
      ASSERT_TRUE(gear.size() == 2 && gear[0].rank == 4 && gear[1].rank == 1 &&
                  gear[0].sizes[1] == 3 && IsStatic(gear[0]) && IsStatic(gear[1]));
    }
  }
  EXPECT_GT(accepted, kTrials / 50) << "the damage must leave some options sound";
  EXPECT_LT(accepted, kTrials / 2);
}

}  // namespace
}  // namespace gs::hybrid
