// aicpu.decode and aicpu.encode.
#include "aicpu/steps.hpp"

#include <fmt/format.h>

#include "aicpu/explain.hpp"
#include "aicpu/fault.hpp"
#include "aicpu/task_file.hpp"
#include "aicpu/task_json.hpp"
#include "gearshift/io/files.hpp"

namespace gs::distributed {
namespace {

std::vector<uint64_t> ExpressionTable(const Field& document) {
  return document.Has("expr_table") ? document["expr_table"].LongWords() : std::vector<uint64_t>();
}

// One table asks for all of them, so that a misspelt key is not taken for an absent one.
bool HasTables(const Field& document) {
  return std::ranges::any_of(
      std::array{"op_attrs", "expr_table", "raw_tensor_desc", "raw_tensor_addr", "contexts"},
      [&document](const char* key) { return document.Has(key); });
}

ResolvedSignal ResolveWithTables(const TaskCode& code, const Field& document) {
  const std::vector<uint64_t> op_attrs = document["op_attrs"].LongWords();
  const std::vector<uint64_t> expr_table = ExpressionTable(document);
  const std::vector<uint64_t> descriptions = document["raw_tensor_desc"].LongWords();
  const std::vector<uint64_t> addresses = document["raw_tensor_addr"].LongWords();
  const std::vector<GroupContext> contexts = ContextsFromJson(document["contexts"]);
  return ResolveSignal(code, {{op_attrs, expr_table}, descriptions, addresses, contexts});
}

void ShowTask(const StepCall& call, const CodeWords& source, const Field* tables = nullptr) {
  TaskCode code;
  try {
    code = DecodeTask(source.words);
  } catch (const Fault& fault) {
    Fail(fault.code(), fault.what(), " (read as ", source.origin, ')');
  }
  Json result = {{"decoded", DecodedJson(code)}, {"encode", WaitJson(code.wait)}};
  std::string summary = StrCat("Read as ", source.origin, ".\n\n", ExplainCode(source.words, code));
  if (tables != nullptr) {
    const ResolvedSignal signal = ResolveWithTables(code, *tables);
    result["resolved"] = ResolvedJson(signal);
    summary += StrCat('\n', ExplainSignal(code, signal));
  }
  SetResult(call, result);
  call.SetSummary(summary);
}

void ShowAddress(const StepCall& call, uint64_t vaddr) {
  SetResult(call, {{"decoded", AddressJson(DecodeAddress(vaddr))}});
  call.SetSummary(ExplainAddress(vaddr));
}

void ShowAttributes(const StepCall& call, const Field& document) {
  const std::vector<uint64_t> op_attrs = document["op_attrs"].LongWords();
  const std::vector<uint64_t> expr_table = ExpressionTable(document);
  const Attributes attributes{op_attrs, expr_table};
  const int32_t base = document["base"].Word();
  const uint64_t count = document["count"].Unsigned();
  attributes.CheckBlock(base, count);
  std::vector<std::string> values;
  std::vector<uint32_t> low_halves;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t value = attributes.Value(static_cast<size_t>(base) + i);
    values.push_back(HexText(value));
    low_halves.push_back(static_cast<uint32_t>(value));
  }
  SetResult(call, {{"values", values}, {"values_u32", low_halves}});
}

void ShowPoll(const StepCall& call, const Field& document) {
  int32_t word = document["word"].Word();
  const bool done = PollSignal(word, document["expected_sum"].Word(), document["reset"].Flag());
  SetResult(call, {{"done", done}, {"word_after", word}});
}

void DecodeDocument(const StepCall& call, const Json& json) {
  const Field document(json);
  if (json.is_array()) {
    ShowTask(call, {document.Words(), "JSON"});
  } else if (document.Has("code")) {
    ShowTask(call, {document["code"].Words(), "JSON"}, HasTables(document) ? &document : nullptr);
  } else if (document.Has("vaddr")) {
    ShowAddress(call, document["vaddr"].Unsigned());
  } else if (document.Has("max_tile_num")) {
    ShowAddress(call, EncodeAddress(AddressFromJson(document)));
  } else if (document.Has("base")) {
    ShowAttributes(call, document);
  } else if (document.Has("word")) {
    ShowPoll(call, document);
  } else {
    document.Reject("a list of words, or an object with one of code, vaddr, base and word");
  }
}

int32_t ChooseOpcode(const StepCall& call, std::initializer_list<Field> objects) {
  if (call.Has("opcode")) return static_cast<int32_t>(call.Integer("opcode"));
  for (const Field& object : objects) {
    if (object.Has("opcode")) return object["opcode"].Word();
  }
  return kDefaultWaitOpcode;
}

void EncodeDocument(const StepCall& call, const Json& json) {
  const Field document(json);
  const Field decoded = document.Has("decoded") ? document["decoded"] : document;
  if (decoded.Has("max_tile_num")) {
    const uint64_t vaddr = EncodeAddress(AddressFromJson(decoded));
    call.SetText("vaddr", HexText(vaddr));
    call.SetSummary(ExplainAddress(vaddr));
    return;
  }
  const Field fields = document.Has("raw_shape") ? document : document["encode"];
  const std::vector<int32_t> words =
      EncodeTask(WaitFromJson(fields), ChooseOpcode(call, {fields, document, decoded}));
  SetResult(call, {{"code", words}});
  call.SetSummary(fmt::format("{}\n", fmt::join(words, " ")));
}

void RunOnFile(const StepCall& call, const std::string& format,
               void (*run)(const StepCall&, const Json&)) {
  const std::string path = call.Text("file");
  const std::string bytes = ReadFile(path, kMaxTaskFileBytes);
  WithContext(
      [&] {
        const TaskFile file = ParseTaskFile(bytes, format);
        if (const auto* words = std::get_if<CodeWords>(&file)) {
          ShowTask(call, *words);
        } else {
          run(call, std::get<Json>(file));
        }
      },
      path);
}

}  // namespace

void DecodeStep(const StepCall& call) { RunOnFile(call, call.Text("format"), DecodeDocument); }

void EncodeStep(const StepCall& call) { RunOnFile(call, "json", EncodeDocument); }

}  // namespace gs::distributed
