// Which texts a schema allows. tests/e2e checks generated ones with another validator.
#include "schema/schema.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "gearshift/cpp/error.hpp"

namespace gs::text {
namespace {

using Texts = std::vector<std::string_view>;

// The stop token, every byte, and some that span punctuation or split a character.
const SortedTokens& Tokens() {
  static std::string bytes(256, 0);
  static const SortedTokens kTokens([] {
    std::iota(bytes.begin(), bytes.end(), 0);
    Texts all = {""};
    for (const char& byte : bytes) all.emplace_back(&byte, 1);
    all.insert(all.end(), {R"({")", R"(":)", R"(": ")", R"("},)", R"("})", "a", "ab", "abc", "",
                           "12", "1.", "\xc3\xa9", "a\xc3", "\xa9\"", "true", "[[", "]]", "null"});
    return all;
  }());
  return kTokens;
}

constexpr std::array<int32_t, 1> kStop = {0};

bool Allows(const std::shared_ptr<const Grammar>& grammar, std::string_view text) {
  SchemaGuide guide(grammar, Tokens(), kStop);
  for (const char byte : text) {
    const int32_t id = static_cast<uint8_t>(byte) + 1;
    if (!guide.Allows(id)) return false;
    guide.Accept(id);
  }
  return guide.Allows(kStop[0]);
}

void ExpectLanguage(std::string_view schema, const Texts& allowed, const Texts& refused) {
  const auto grammar = CompileSchema(schema);
  for (const auto text : allowed) EXPECT_TRUE(Allows(grammar, text)) << schema << " on " << text;
  for (const auto text : refused) EXPECT_FALSE(Allows(grammar, text)) << schema << " on " << text;
}

TEST(Schema, AnyValueIsJson) {
  ExpectLanguage("{}",
                 {"null", "-0.5e+10", R"("é\u00e9\ud83d\ude00\n")", "[1, [], {}]", "{ }",
                  "{\n  \"a\": {\n    \"b\": [true]\n  }\n}"},
                 {"", "01", "1.", "[1,]", R"({"a"})", "\"\n\"", R"("\ud83d")", "\"\xc3\"",
                  "\"\xed\xa0\x80\"", "\"\xc0\x80\"", "[  1]", "1 "});
}

TEST(Schema, PropertiesComeInOrder) {
  ExpectLanguage(R"({"properties": {"z": {"type": "null"}, "m": {"const": 1}, "a": true},
                     "required": ["m"]})",
                 {R"({"m":1})", R"({"z": null, "m": 1})", R"({"m":1,"a":[]})"},
                 {"{}", R"({"z":null})", R"({"m":1,"z":null})", R"({,"m":1})", R"({"m":1,})"});
  ExpectLanguage(R"({"type": "object", "additionalProperties": {"type": "boolean"}})",
                 {"{}", R"({"a":true,"b":false})"}, {R"({"a":1})"});
}

TEST(Schema, LengthsCountItemsAndCharacters) {
  ExpectLanguage(R"({"items": {"type": "null"}, "prefixItems": [{"const": 0}], "minItems": 2})",
                 {"[0,null]", "[0,null,null,null]"}, {"[]", "[0]", "[null,null]"});
  ExpectLanguage(R"({"minLength": 2, "maxLength": 3})", {R"("é😀")", R"("\n\u00e9a")"},
                 {R"("😀")", R"("\ud83d\ude00")", R"("abcd")"});
}

TEST(Schema, PatternsAreSearchedFor) {
  ExpectLanguage(R"({"pattern": "^a(b|cd)*e{2,3}$|x[^\\d]$"})",
                 {R"("aee")", R"("abcdbeee")", R"("...xy")"},
                 {R"("ae")", R"("aeeee")", R"(".aee")", R"("x1")", R"("xy.")"});
  ExpectLanguage(R"({"type": "string", "format": "date"})", {R"("2024-02-29")", R"("2000-02-29")"},
                 {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")"});
}

TEST(Schema, IntegersAreExactlyThoseWithinTheBounds) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int> any(-1200, 1200);
  for (int trial = 0; trial < 5; ++trial) {
    const auto [low, high] = std::minmax({any(random), any(random)});
    const auto grammar = CompileSchema(
        StrCat(R"({"type": "integer", "exclusiveMinimum":)", low, R"(,"maximum":)", high, '}'));
    for (const int near : {low, high, 0, 100, -1000, any(random)}) {
      for (int n = near - 11; n <= near + 11; ++n) {
        EXPECT_EQ(Allows(grammar, std::to_string(n)), low < n && n <= high) << n;
      }
    }
  }
  ExpectLanguage(R"({"minimum": -0.1, "exclusiveMaximum": 0.3})", {"-0.10", "0", "0.29999"},
                 {"-0.101", "0.3", "0.30", "1", "00.1"});
}

TEST(Schema, ItMayReferToItself) {
  ExpectLanguage(R"({"anyOf": [{"$ref": "#"}, {"const": 1}, {"items": {"$ref": "#"}}]})",
                 {"1", "[[1],[[]]]"}, {"2", "[[1]"});
}

TEST(Schema, AnAlternativeThatCannotEndIsNotBegun) {
  SchemaGuide guide(CompileSchema(R"({"anyOf": [{"const": 1}, {"items": false, "minItems": 1}]})"),
                    Tokens(), kStop);
  EXPECT_FALSE(guide.Allows('[' + 1));
  guide.Accept('1' + 1);
  EXPECT_TRUE(guide.is_finished());
}

TEST(Schema, TheMaskLeavesWhatIsAllowed) {
  std::mt19937 random(2);
  const auto grammar =
      CompileSchema(R"({"items": {"maxLength": 4, "type": ["string", "object"]}})");
  for (int walk = 0; walk < 20; ++walk) {
    SchemaGuide guide(grammar, Tokens(), kStop);
    for (int step = 0; step < 40 && !guide.is_finished(); ++step) {
      std::vector<float> logits(Tokens().id_count() + 3);
      guide.Mask(logits);
      std::vector<int32_t> allowed;
      for (int32_t id = 0; const float logit : logits) {
        ASSERT_EQ(std::isfinite(logit), guide.Allows(id)) << id;
        if (std::isfinite(logit)) allowed.push_back(id);
        ++id;
      }
      guide.Accept(allowed[random() % allowed.size()]);
    }
  }
}

TEST(Schema, ALongTextOutlivesItsStates) {
  const auto grammar = CompileSchema(R"({"items": {"minLength": 9000, "maxLength": 9000}})");
  EXPECT_TRUE(Allows(grammar, "[\"" + std::string(9000, 'a') + "\"]"));
  EXPECT_FALSE(Allows(grammar, "[\"" + std::string(8999, 'a') + "\"]"));
}

TEST(Schema, RefusalsNameThePlaceAndTheCause) {
  const std::string deep(200, '[');
  for (const auto& refusal : std::vector<std::pair<std::string_view, const char*>>{
           {R"({"properties": {"a": {"multipleOf": 2}}})",
            R"(at "#/properties/a": the keyword "multipleOf" is not supported)"},
           {R"({"$ref": "#/$defs/A", "$defs": {"A": {"items": {"type": "int"}}}})",
            R"(at "#/$defs/A/items": there is no type "int")"},
           {R"({"$ref": "file.json"})", "must lead into the same schema"},
           {R"({"$ref": "#/none"})", "which is not there"},
           {R"({"$ref": "#"})", "refers to itself"},
           {R"({"oneOf": [{"type": "number"}, {"type": "integer"}]})", "oneOf needs alternatives"},
           {R"({"pattern": "(?=a)b"})", "at character 3: lookaround"},
           {R"({"pattern": "((a{999}){999}){999}"})", "more than 1000000 states"},
           {R"({"minLength": "2"})", "minLength cannot be this string"},
           {R"({"minimum": 2, "maximum": 1})", "allows no value"},
           {R"({"properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "allows no value"},
           {"{", "malformed JSON"},
           {deep, "nest at most"}}) {
    EXPECT_THAT([&] { CompileSchema(refusal.first); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(refusal.second)));
  }
}

}  // namespace
}  // namespace gs::text
