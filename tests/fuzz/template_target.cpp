// A chat template, and after a zero byte perhaps the JSON of its messages.
#include "fuzz/harness.hpp"
#include "jinja/json.hpp"
#include "jinja/template.hpp"

namespace gs::fuzz {
namespace {

void RenderTemplate(std::string_view input) {
  const size_t end = input.find('\0');
  const std::string_view messages = end == std::string_view::npos ? "[]" : input.substr(end + 1);
  const jinja::Template chat_template(input.substr(0, end));
  const jinja::Budget budget(
      200'000);  // So that a sanitised run that spends it all is still short.
  const jinja::Variables variables = {
      {"messages", jinja::ParseJson(messages, jinja::Origin::kUser)}};
  const jinja::MarkedText text = chat_template.Render(variables, 1, budget);
  if (!Attempt([&] { tokenizer::RequireUtf8(text.bytes(), "it"); })) Report("the text is no UTF-8");
}

const Target kTemplateTarget(RenderTemplate);

}  // namespace
}  // namespace gs::fuzz
