// Reads the notation, and calls a shape function as lowering does.
#include "written_node.hpp"

#include <cstring>
#include <deque>
#include <sstream>

#include "gearshift/ops/symbol.hpp"
#include "operators/builtin.hpp"
#include "support/heap_counter.hpp"

namespace gs::lowering::test {
namespace {

constexpr std::string_view kTypeLetters = "fdhinb";
constexpr gs_type kLetterTypes[] = {GS_FLOAT32, GS_FLOAT64, GS_FLOAT16,
                                    GS_INT64,   GS_INT32,   GS_BOOL};

int64_t ParseNumber(const std::string& word) {
  if (word == "?") return GS_UNKNOWN_SIZE;
  if (word == "MAX") return INT64_MAX;
  if (word == "MIN") return INT64_MIN;
  return word[0] >= 'a' ? kFirstSymbol + (word[0] - 'a') : std::stoll(word);
}

std::vector<int64_t> ParseNumbers(const std::string& text) {
  std::vector<int64_t> numbers;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ',');) numbers.push_back(ParseNumber(word));
  return numbers;
}

WrittenTensor ParseTensor(const std::string& word) {
  if (word == "_") return {};
  const size_t close = word.find(']');
  WrittenTensor tensor{kLetterTypes[kTypeLetters.find(word[0])],
                       ParseNumbers(word.substr(2, close - 2))};
  if (close + 1 < word.size()) tensor.elements = ParseNumbers(word.substr(close + 2));
  return tensor;
}

WrittenAttribute ParseAttribute(const std::string& word) {
  const size_t mark = word.find_first_of("=:'");
  const std::string name = word.substr(0, mark);
  const std::string value = word.substr(mark + 1);
  if (word[mark] == '\'') return {name, GS_ATTRIBUTE_STRING, {}, value};
  return {name, word[mark] == '=' ? GS_ATTRIBUTE_INT : GS_ATTRIBUTE_INTS, ParseNumbers(value)};
}

template <typename T>
void StoreAs(const std::vector<int64_t>& numbers, void* target) {
  std::transform(numbers.begin(), numbers.end(), static_cast<T*>(target),
                 [](int64_t number) { return static_cast<T>(number); });
}

// Elements that the sizes promise and the text lacks are zero.
gs_tensor Materialize(const WrittenTensor& written, std::vector<int64_t>& storage) {
  gs_tensor tensor = MakeTensor(written.type, MakeShape(written.sizes), nullptr);
  if (!written.elements || !IsStatic(tensor.shape) || ElementCount(tensor.shape) > 1000) {
    return tensor;
  }
  storage = *written.elements;
  storage.resize(std::max(storage.size(), ElementCount(tensor.shape)));
  tensor.memory.handle = storage.data();
  if (tensor.type == GS_INT32) StoreAs<int32_t>(*written.elements, storage.data());
  if (tensor.type == GS_FLOAT32) StoreAs<float>(*written.elements, storage.data());
  return tensor;
}

gs_attribute Describe(const WrittenAttribute& written) {
  if (written.kind == GS_ATTRIBUTE_STRING) {
    return {written.name.c_str(), written.text.c_str(), written.text.size(), written.kind};
  }
  return {written.name.c_str(), written.numbers.data(), written.numbers.size(), written.kind};
}

}  // namespace

WrittenNode WrittenNode::Parse(std::string_view line) {
  std::istringstream words{std::string(line)};
  std::string head;
  words >> head;
  WrittenNode node{head.substr(0, head.find_first_of("@*"))};
  if (const size_t at = head.find('@'); at != head.npos) node.opset = std::stol(&head[at + 1]);
  if (const size_t at = head.find('*'); at != head.npos) {
    node.output_count = std::stoul(&head[at + 1]);
  }
  for (std::string word; words >> word;) {
    if (word == "_" || word[1] == '[') {
      node.inputs.push_back(ParseTensor(word));
    } else {
      node.attributes.push_back(ParseAttribute(word));
    }
  }
  return node;
}

Inferred WrittenNode::Infer() const {
  std::deque<std::vector<int64_t>> storage;
  std::deque<gs_tensor> tensors;
  std::vector<const gs_tensor*> input_list;
  input_list.reserve(inputs.size());
  for (const WrittenTensor& input : inputs) {
    tensors.push_back(Materialize(input, storage.emplace_back()));
    input_list.push_back(input.type == 0 ? nullptr : &tensors.back());
  }
  Inferred result{std::vector<gs_tensor>(output_count)};
  std::vector<gs_tensor*> output_list(output_count);
  for (size_t i = 0; i < output_count; ++i) output_list[i] = &result.outputs[i];
  std::vector<gs_attribute> attribute_list(attributes.size());
  std::ranges::transform(attributes, attribute_list.begin(), Describe);

  const gs_operator& table = BuiltinOperator(op);
  const gs_node node{sizeof(gs_node),
                     input_list.data(),
                     input_list.size(),
                     output_list.data(),
                     output_list.size(),
                     attribute_list.data(),
                     attribute_list.size(),
                     "tested",
                     table.domain,
                     table.op,
                     opset};
  std::vector<std::max_align_t> parameters(table.parameter_bytes / sizeof(std::max_align_t) + 1);
  Check(table.configure(&node, parameters.data()));
  const testing::HeapCounter heap;
  Check(table.infer(&node, parameters.data()));
  result.allocations = heap.allocations();
  return result;
}

const gs_operator& BuiltinOperator(std::string_view op) {
  const gs_operators& all = OperatorTable<AddBuiltinOperators>();
  for (const gs_operator* candidate : std::span(all.operators, all.operator_count)) {
    if (candidate->op == op || StrCat(candidate->domain, '.', candidate->op) == op)
      return *candidate;
  }
  Fail(GS_NOT_FOUND, "there is no operator ", op);
}

std::string Write(const std::vector<gs_tensor>& tensors) {
  std::string text;
  for (const gs_tensor& tensor : tensors) {
    if (!text.empty()) text += ' ';
    text += kTypeLetters.at(std::ranges::find(kLetterTypes, tensor.type) - kLetterTypes);
    text += '[';
    for (const int64_t size : tensor.shape) {
      if (text.back() != '[') text += ',';
      if (IsSymbol(size)) {
        text += static_cast<char>('a' + (size - kFirstSymbol));
      } else {
        text += size == GS_UNKNOWN_SIZE ? "?" : std::to_string(size);
      }
    }
    text += ']';
  }
  return text;
}

}  // namespace gs::lowering::test
