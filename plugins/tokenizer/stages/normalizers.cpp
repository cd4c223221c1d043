#include "stages/normalizers.hpp"

#include <utility>
#include <vector>

namespace gs::tokenizer {
namespace {

// Only a run of other characters can change, with the ASCII one before it, which may take an
// accent.
void NormalizeRuns(MarkedText& text, NormalForm form) {
  Rewriter rewriter(text);
  Span run;
  bool is_ascii = true;
  const auto start_run = [&](size_t at) {
    if (!is_ascii) rewriter.Replace(run, Normalized(Cut(text.bytes(), run), form));
    run.begin = at;
    is_ascii = true;
  };
  ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
    if (code < 0x80) {
      start_run(span.begin);
    } else if (IsUnnormalized(code)) {
      start_run(span.end);
    } else {
      is_ascii = false;
    }
    run.end = span.end;
  });
  start_run(text.size());
  rewriter.Finish();
}

void DropCharacters(MarkedText& text, bool (*drops)(char32_t)) {
  Rewriter rewriter(text);
  ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
    if (drops(code)) rewriter.Replace(span, "");
  });
  rewriter.Finish();
}

void LowercaseAll(MarkedText& text) {
  MapCharacters(text, [](char32_t code, std::string& out) { AppendLowercase(out, code); });
}

void CleanForBert(MarkedText& text, BertSteps steps) {
  Rewriter rewriter(text);
  ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
    if (code >= ' ' && code <= '~') return;
    if (steps.cleans && IsControlCharacter(code)) {
      rewriter.Replace(span, "");
    } else if (steps.cleans && IsWhiteSpace(code)) {
      rewriter.Replace(span, " ");
    } else if (steps.parts_ideographs && IsIdeograph(code)) {
      rewriter.Replace(span, ' ' + std::string(Cut(text.bytes(), span)) + ' ');
    }
  });
  rewriter.Finish();
}

}  // namespace

Normalizer ToNormalForm(NormalForm form) {
  return [form](MarkedText& text) { NormalizeRuns(text, form); };
}

Normalizer ToLowercase() { return LowercaseAll; }

Normalizer WithoutMarks() {
  return [](MarkedText& text) { DropCharacters(text, IsMark); };
}

Normalizer WithoutOuterSpace(bool left, bool right) {
  return [=](MarkedText& text) {
    text = text.Slice(Trimmed(text.bytes(), left, right, IsWhiteSpace));
  };
}

Normalizer Prepending(const std::string& prefix) {
  return [prefix](MarkedText& text) {
    if (text.empty()) return;
    MarkedText longer(prefix, Origin::kTrusted);
    longer.Append(text);
    text = std::move(longer);
  };
}

Normalizer Replacing(const Pattern& pattern, const std::string& with) {
  return [pattern, with](MarkedText& text) {
    std::vector<Span> matches;
    pattern(text.bytes(), matches);
    Rewriter rewriter(text);
    for (const Span match : matches) rewriter.Replace(match, with);
    rewriter.Finish();
  };
}

Normalizer BertNormalizer(BertSteps steps) {
  return [steps](MarkedText& text) {
    CleanForBert(text, steps);
    if (steps.strips_accents) {
      NormalizeRuns(text, NormalForm::kNfd);
      DropCharacters(text, IsNonspacingMark);
    }
    if (steps.lowercases) LowercaseAll(text);
  };
}

}  // namespace gs::tokenizer
