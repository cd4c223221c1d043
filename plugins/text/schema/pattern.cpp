// Each edge that a pattern adds either takes nothing, or calls the rule of one character.
#include "schema/pattern.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "gearshift/cpp/error.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxPatternLength = 4096;
constexpr size_t kMaxGroupDepth = 32;
constexpr size_t kMaxPatternSteps = 10'000'000;

class PatternReader {
 public:
  using Node = Grammar::Node;

  PatternReader(Grammar& grammar, CharacterRules& characters, std::string_view pattern)
      : grammar_(grammar),
        characters_(characters),
        text_(std::filesystem::path(std::u8string(pattern.begin(), pattern.end())).u32string()) {
    RequireSupport(text_.size() <= kMaxPatternLength, "the pattern has more than ",
                   kMaxPatternLength, " characters");
  }

  // A pattern may match anywhere, except where it is anchored.
  Node ReadAll() {
    const Node rule = grammar_.NewNode();
    do {
      const Node end = Sequence(Take(U"^") ? rule : AfterAnything(rule));
      grammar_.Link(Take(U"$") ? end : AfterAnything(end), Grammar::kEnd);
    } while (Take(U"|"));
    Expect(at_ == text_.size(), "it cannot go on here");
    return rule;
  }

 private:
  void Expect(bool condition, const char* cause) const {
    RequireSupport(condition, "the pattern, at character ", at_ + 1, ": ", cause);
  }

  bool Take(std::u32string_view word) {
    const bool is_there = std::u32string_view(text_).substr(at_).starts_with(word);
    if (is_there) at_ += word.size();
    return is_there;
  }

  bool IsAtAnyOf(std::u32string_view set) const {
    return at_ < text_.size() && set.find(text_[at_]) != std::u32string_view::npos;
  }

  char32_t TakeCharacter() {
    Expect(at_ < text_.size(), "it ends too soon");
    RequireSupport(++steps_ <= kMaxPatternSteps, "the pattern repeats too much");
    return text_[at_++];
  }

  size_t TakeNumber(int base, size_t least_digits, size_t most_digits) {
    std::string digits;
    while (digits.size() < most_digits &&
           IsAtAnyOf(base == 10 ? U"0123456789" : U"0123456789abcdefABCDEF")) {
      digits += static_cast<char>(TakeCharacter());
    }
    Expect(digits.size() >= least_digits, "a digit is missing");
    size_t number = kAnyLength;
    std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    return number;
  }

  Node AfterAnything(Node from) {
    const Node loop = grammar_.AfterCall(from, Grammar::kEnd);
    grammar_.Call(loop, characters_.RuleForAny(), loop);
    return loop;
  }

  Node Sequence(Node from) {
    while (at_ < text_.size() && !IsAtAnyOf(U"|)$")) from = Repeated(from);
    return from;
  }

  // Each further copy comes from reading the atom again.
  Node Repeated(Node from) {
    const size_t atom_at = at_;
    Node start = grammar_.NewNode();
    Node end = Atom(start);
    const auto [least, most] = Quantifier();
    const size_t after = at_;
    const Node exit = grammar_.NewNode();
    for (size_t copies = 0;; ++copies, from = end) {
      if (copies >= least) grammar_.Link(from, exit);
      if (most == kAnyLength && copies >= std::max<size_t>(least, 1)) {
        grammar_.Link(end, start);
        break;
      }
      if (copies == most) break;
      if (copies > 0) {
        at_ = atom_at;
        start = grammar_.NewNode();
        end = Atom(start);
      }
      grammar_.Link(from, start);
    }
    at_ = after;
    return exit;
  }

  Lengths Quantifier() {
    constexpr size_t kMostDigits = 9;
    Lengths counts{1, 1};
    if (Take(U"*")) {
      counts = {0, kAnyLength};
    } else if (Take(U"+")) {
      counts = {1, kAnyLength};
    } else if (Take(U"?")) {
      counts = {0, 1};
    } else if (Take(U"{")) {
      counts.least = TakeNumber(10, 1, kMostDigits);
      counts.most = Take(U",") ? TakeNumber(10, 0, kMostDigits) : counts.least;
      Expect(Take(U"}") && counts.least <= counts.most, "the count is malformed");
    }
    Take(U"?");  // A lazy one allows the same texts.
    return counts;
  }

  Node Atom(Node from) {
    if (Take(U"(")) return Group(from);
    Expect(!IsAtAnyOf(U"^*+?{"), "this character needs a backslash here");
    if (Take(U"[")) return grammar_.AfterCall(from, characters_.RuleFor(Class()));
    const Characters set =
        Take(U".") ? AllBut({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}) : Member();
    return grammar_.AfterCall(from, characters_.RuleFor(set));
  }

  Node Group(Node from) {
    Expect(++depth_ <= kMaxGroupDepth, "its groups nest too deeply");
    if (Take(U"?") && !Take(U":")) {
      Expect((Take(U"<") || Take(U"P<")) && !IsAtAnyOf(U"=!"),
             "lookaround and flags are not supported");
      while (!Take(U">")) TakeCharacter();
    }
    const Node end = grammar_.NewNode();
    do {
      grammar_.Link(Sequence(from), end);
    } while (Take(U"|"));
    Expect(Take(U")"), "a group must close before any anchor, and before the end");
    --depth_;
    return end;
  }

  Characters Class() {
    const bool is_negated = Take(U"^");
    Characters set;
    while (!Take(U"]")) {
      Characters member = Member();
      const auto is_one = [](const Characters& some) {
        return some.size() == 1 && some[0].first == some[0].second;
      };
      if (is_one(member) && text_.compare(at_, 2, U"-]") != 0 && Take(U"-")) {
        const Characters last = Member();
        Expect(is_one(last) && last[0].first >= member[0].first, "the range is malformed");
        member[0].second = last[0].first;
      }
      set.insert(set.end(), member.begin(), member.end());
    }
    return is_negated ? AllBut(std::move(set)) : set;
  }

  Characters Member() {
    const auto only = [](size_t character) {
      return Characters{{static_cast<char32_t>(character), static_cast<char32_t>(character)}};
    };
    if (!Take(U"\\")) return only(TakeCharacter());
    const char32_t letter = TakeCharacter();
    if (letter == 'u') return only(TakeNumber(16, 4, 4));
    if (letter == 'x') return only(TakeNumber(16, 2, 2));
    const size_t control = std::u32string_view(U"tnvfr").find(letter);
    if (control != std::u32string_view::npos) return only('\t' + control);
    const bool is_capital = letter >= 'A' && letter <= 'Z';
    if (!is_capital && (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9')) {
      return only(letter);
    }
    const Characters set = Shorthand(is_capital ? letter - 'A' + 'a' : letter);
    return is_capital ? AllBut(set) : set;
  }

  Characters Shorthand(char32_t letter) const {
    if (letter == 'd') return {{'0', '9'}};
    if (letter == 'w') return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    Expect(letter == 's', "the escape before it is not supported");
    return {{'\t', '\r'},     {' ', ' '},       {0xa0, 0xa0},     {0x1680, 0x1680},
            {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f},
            {0x3000, 0x3000}, {0xfeff, 0xfeff}};
  }

  Grammar& grammar_;
  CharacterRules& characters_;
  std::u32string text_;
  size_t at_ = 0;
  size_t depth_ = 0;
  size_t steps_ = 0;
};

// A copy of a pattern's rule that counts its characters. With no most, the count stops at the
// least.
Grammar::Node WithLengths(Grammar& grammar, Grammar::Node rule, Lengths lengths) {
  using Counted = std::pair<Grammar::Node, size_t>;
  std::map<Counted, Grammar::Node> copies;
  std::vector<Counted> open;
  const auto copy_of = [&](Grammar::Node node, size_t count) {
    if (lengths.most == kAnyLength) count = std::min(count, lengths.least);
    Grammar::Node& copy = copies[{node, count}];
    if (copy != Grammar::kEnd) return copy;
    open.emplace_back(node, count);
    return copy = grammar.NewNode();
  };
  const Grammar::Node counted_rule = copy_of(rule, 0);
  while (!open.empty()) {
    const auto [node, count] = open.back();
    open.pop_back();
    const Grammar::Node from = copy_of(node, count);
    if (node == Grammar::kEnd && count >= lengths.least) grammar.Link(from, Grammar::kEnd);
    for (size_t i = 0; i < grammar.EdgesOf(node).size(); ++i) {
      const Grammar::Edge edge = grammar.EdgesOf(node)[i];
      const size_t after = edge.rule == Grammar::kEnd ? count : count + 1;
      if (after <= lengths.most) grammar.Call(from, edge.rule, copy_of(edge.to, after));
    }
  }
  return counted_rule;
}

}  // namespace

Grammar::Node PatternRule(Grammar& grammar, CharacterRules& characters, std::string_view pattern,
                          Lengths lengths) {
  // An empty pattern would match at every place, and so count each character many times.
  const Grammar::Node rule =
      PatternReader(grammar, characters, pattern.empty() ? "^" : pattern).ReadAll();
  return lengths.least == 0 && lengths.most == kAnyLength ? rule
                                                          : WithLengths(grammar, rule, lengths);
}

std::string_view PatternOfFormat(std::string_view format) {
  static const std::map<std::string_view, std::string> kPatterns = [] {
    const std::string leap_year =
        R"((\d\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00))";
    const std::string date =
        R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|)"
        R"((0[13578]|1[02])-31)|)" +
        leap_year + "-02-29)";
    const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
    const std::string time = clock + R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])" + clock + ")";
    const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
    const std::string host = R"(([a-z\d]([a-z\d-]{0,30}[a-z\d])?\.){1,4}[a-z]{2,12})";
    std::map<std::string_view, std::string> patterns = {
        {"date", date},
        {"time", time},
        {"date-time", date + "T" + time},
        {"duration",
         R"(P(\d{1,6}D|(\d{1,6}D)?T(\d{1,6}H(\d{1,6}M)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S)))"},
        {"uuid", R"([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})"},
        {"ipv4", octet + R"((\.)" + octet + "){3}"},
        {"ipv6", R"([\da-f]{1,4}(:[\da-f]{1,4}){7})"},
        {"hostname", host},
        {"email", R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + host},
        {"uri", "https?://" + host + R"((/[\w.~+=&-]*)*(\?[\w.~+=&-]*)?)"}};
    for (auto& [name, pattern] : patterns) pattern = StrCat('^', pattern, '$');
    return patterns;
  }();
  const auto found = kPatterns.find(format);
  return found != kPatterns.end() ? found->second : std::string_view();
}

}  // namespace gs::text
