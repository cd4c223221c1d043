// A stack machine for the opcodes of pickle that only build data.
#include "arrays/pickle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBytes = 'B',
  kShortBytes = 'C',
  kFloat = 'G',
  kInt32 = 'J',
  kUint8 = 'K',
  kUint16 = 'M',
  kNone = 'N',
  kPersistentId = 'Q',
  kReduce = 'R',
  kText = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kGlobal = 'c',
  kAppends = 'e',
  kGet = 'h',
  kLongGet = 'j',
  kPut = 'q',
  kLongPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8a,
  kShortText = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

constexpr size_t kQuotedNameLength = 100;

}  // namespace

class Pickle::Interpreter {
 public:
  explicit Interpreter(Pickle& pickle) : pickle_(pickle), rest_(pickle.bytes_) {}

  PickleValue Run() {
    for (size_t count = 0; count < kMaxPickleOpcodes; ++count) {
      const size_t start = position();
      if (!WithContext([this] { return Step(); }, "byte ", start)) return stack_.back();
    }
    Fail(GS_INVALID_ARGUMENT, "it has more than ", kMaxPickleOpcodes, " opcodes");
  }

 private:
  using Value = PickleValue;

  // False at the end.
  bool Step() {
    const auto opcode = Take<Opcode>();
    switch (opcode) {
      case Opcode::kProtocol: TakeBytes(1); break;
      case Opcode::kFrame: TakeBytes(sizeof(uint64_t)); break;
      case Opcode::kStop: RequireValues(1); return false;
      case Opcode::kMark: Mark(); break;

      case Opcode::kNone: PushOther(0); break;
      case Opcode::kFloat: PushOther(sizeof(double)); break;
      case Opcode::kShortBytes: PushOther(Take<uint8_t>()); break;
      case Opcode::kBytes: PushOther(Take<uint32_t>()); break;
      case Opcode::kFalse: PushInteger(0); break;
      case Opcode::kTrue: PushInteger(1); break;
      case Opcode::kUint8: PushInteger(Take<uint8_t>()); break;
      case Opcode::kUint16: PushInteger(Take<uint16_t>()); break;
      case Opcode::kInt32: PushInteger(Take<int32_t>()); break;
      case Opcode::kLong: PushLong(Take<uint8_t>()); break;
      case Opcode::kShortText: PushText(Take<uint8_t>()); break;
      case Opcode::kText: PushText(Take<uint32_t>()); break;

      case Opcode::kEmptyDict: Collect(Value::kDict, 0); break;
      case Opcode::kEmptyList: Collect(Value::kList, 0); break;
      case Opcode::kEmptyTuple: Collect(Value::kTuple, 0); break;
      case Opcode::kTuple1: Collect(Value::kTuple, 1); break;
      case Opcode::kTuple2: Collect(Value::kTuple, 2); break;
      case Opcode::kTuple3: Collect(Value::kTuple, 3); break;
      case Opcode::kTuple: Collect(Value::kTuple, PopMark()); break;
      case Opcode::kAppend: Extend(Value::kList, 1); break;
      case Opcode::kAppends: Extend(Value::kList, PopMark()); break;
      case Opcode::kSetItem: Extend(Value::kDict, 2); break;
      case Opcode::kSetItems: Extend(Value::kDict, PopMark()); break;

      case Opcode::kPut: Remember(Take<uint8_t>()); break;
      case Opcode::kLongPut: Remember(Take<uint32_t>()); break;
      case Opcode::kMemoize: Remember(memo_.size()); break;
      case Opcode::kGet: Recall(Take<uint8_t>()); break;
      case Opcode::kLongGet: Recall(Take<uint32_t>()); break;

      case Opcode::kGlobal: Global(); break;
      case Opcode::kStackGlobal: StackGlobal(); break;
      case Opcode::kPersistentId: Push({Value::kPersistentId, 0, PopTuple()}); break;
      case Opcode::kReduce: Reduce(); break;
      default:
        Fail(GS_INVALID_ARGUMENT, fmt::format("opcode {:#04x}", static_cast<int>(opcode)),
             " is refused: only tensors, numbers, text, lists and dicts are read");
    }
    return true;
  }

  size_t position() const { return pickle_.bytes_.size() - rest_.size(); }

  std::string_view TakeBytes(size_t count) {
    Require(count <= rest_.size(), "it is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T Take() {
    T value;
    const std::string_view bytes = TakeBytes(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view TakeLine() {
    const std::string_view line = TakeBytes(rest_.find('\n'));
    TakeBytes(1);
    return line;
  }

  void RequireValues(size_t count) const {
    const size_t floor = marks_.empty() ? 0 : marks_.back();
    Require(stack_.size() - floor >= count, "an opcode lacks its operands");
  }

  void RequireRoom() const {
    Require(stack_.size() + marks_.size() < kMaxPickleStack, "its stack grows past ",
            kMaxPickleStack, " values");
  }

  void Push(Value value) {
    RequireRoom();
    stack_.push_back(value);
  }

  Value Pop() {
    RequireValues(1);
    const Value top = stack_.back();
    stack_.pop_back();
    return top;
  }

  int64_t PopTuple() {
    const Value top = Pop();
    Require(top.kind == Value::kTuple, "an opcode lacks its tuple");
    return top.number;
  }

  void Mark() {
    RequireRoom();
    marks_.push_back(stack_.size());
  }

  // Returns the number of values above the mark.
  size_t PopMark() {
    Require(!marks_.empty(), "an opcode lacks its mark");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void PushOther(size_t length) {
    TakeBytes(length);
    Push({});
  }

  void PushInteger(int64_t number) { Push({Value::kInteger, 0, number}); }

  void PushLong(size_t length) {
    if (length > sizeof(int64_t)) return PushOther(length);
    const std::string_view digits = TakeBytes(length);
    int64_t number = length > 0 && static_cast<int8_t>(digits.back()) < 0 ? -1 : 0;
    std::memcpy(&number, digits.data(), digits.size());
    PushInteger(number);
  }

  void PushText(uint32_t length) {
    Push({Value::kText, length, static_cast<int64_t>(position())});
    TakeBytes(length);
  }

  void MoveTopInto(std::vector<Value>& container, size_t count) {
    const auto first = stack_.end() - static_cast<ptrdiff_t>(count);
    container.insert(container.end(), first, stack_.end());
    stack_.erase(first, stack_.end());
  }

  void Collect(Value::Kind kind, size_t count) {
    RequireValues(count);
    Require(pickle_.containers_.size() < kMaxPickleContainers, "it has more than ",
            kMaxPickleContainers, " lists, tuples and dicts");
    MoveTopInto(pickle_.containers_.emplace_back(), count);
    Push({kind, 0, std::ssize(pickle_.containers_) - 1});
  }

  void Extend(Value::Kind kind, size_t count) {
    RequireValues(count + 1);
    const Value target = stack_[stack_.size() - count - 1];
    Require(target.kind == kind, "items are added to something that cannot take them");
    Require(kind != Value::kDict || count % 2 == 0, "a key lacks its value");
    MoveTopInto(pickle_.containers_[target.number], count);
  }

  // Python numbers its memo from 0 without gaps, or from 1 before version 3.
  void Remember(size_t index) {
    RequireValues(1);
    Require(index <= memo_.size() + 1, "memo entry ", index, " is out of order");
    memo_.resize(std::max(memo_.size(), index + 1));
    memo_[index] = stack_.back();
  }

  void Recall(size_t index) {
    Require(index < memo_.size(), "memo entry ", index, " does not exist");
    Push(memo_[index]);
  }

  void PushName(std::string_view module, std::string_view member) {
    const std::string name =
        StrCat(module.substr(0, kQuotedNameLength), '.', member.substr(0, kQuotedNameLength));
    const auto known = std::ranges::find(pickle_.names_, name);
    Require(known != pickle_.names_.end(), "it refers to ", name,
            ", which is refused: only tensors, numbers, text, lists and dicts are read");
    Push({Value::kName, static_cast<uint32_t>(known - pickle_.names_.begin())});
  }

  void Global() {
    const std::string_view module = TakeLine();
    PushName(module, TakeLine());
  }

  void StackGlobal() {
    const std::string_view member = pickle_.Text(Pop(), "a name");
    PushName(pickle_.Text(Pop(), "a module's name"), member);
  }

  void Reduce() {
    const int64_t arguments = PopTuple();
    const Value callee = Pop();
    Require(callee.kind == Value::kName, "it calls something that has no name");
    if (pickle_.Name(callee) == "collections.OrderedDict") return Collect(Value::kDict, 0);
    Push({Value::kCall, callee.extra, arguments});
  }

  Pickle& pickle_;
  std::string_view rest_;
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  std::deque<Value> memo_;
};

Pickle::Pickle(std::string bytes, std::span<const std::string_view> allowed_names)
    : bytes_(std::move(bytes)), names_(allowed_names) {
  root_ = Interpreter(*this).Run();
}

int64_t Pickle::Integer(PickleValue value, std::string_view what) {
  Require(value.kind == PickleValue::kInteger, what, " is not an integer of 64 bits");
  return value.number;
}

std::string_view Pickle::Text(PickleValue value, std::string_view what) const {
  Require(value.kind == PickleValue::kText, what, " is not text");
  return std::string_view(bytes_).substr(value.number, value.extra);
}

std::span<const PickleValue> Pickle::Sequence(PickleValue value, std::string_view what) const {
  Require(value.kind == PickleValue::kList || value.kind == PickleValue::kTuple, what,
          " is not a list or a tuple");
  return Items(value);
}

std::string_view Pickle::Name(PickleValue value) const {
  const bool named = value.kind == PickleValue::kName || value.kind == PickleValue::kCall;
  return named ? names_[value.extra] : "";
}

std::optional<PickleValue> Pickle::Find(PickleValue dict, std::string_view key) const {
  if (dict.kind != PickleValue::kDict) return std::nullopt;
  const std::span<const PickleValue> items = Items(dict);
  Require(items.size() / 2 <= kMaxSearchedDictKeys, "a dict has ", items.size() / 2,
          " keys; the limit is ", kMaxSearchedDictKeys);
  // A key that was set twice has its last value.
  for (size_t end = items.size(); end > 0; end -= 2) {
    const PickleValue candidate = items[end - 2];
    if (candidate.kind == PickleValue::kText && Text(candidate, key) == key) return items[end - 1];
  }
  return std::nullopt;
}

}  // namespace gs::hotspot
