// Gathers the errors of independent checks, so that a user can mend them all in one go.
#pragma once

#include "base/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {

// Runs check; an Error leaves with `place` before its message, unless there is no place to name.
template <typename Check>
decltype(auto) At(const std::string& place, const Check& check) {
  return place.empty() ? check() : WithContext(check, place);
}

class Mistakes {
 public:
  template <typename Check>
  void Try(const Check& check) {
    if (messages_.size() > kMaxMessages) return;
    try {
      check();
    } catch (const Error& error) {
      if (messages_.empty()) code_ = error.code();
      if (Contains(messages_, error.what())) return;
      messages_.emplace_back(messages_.size() < kMaxMessages ? error.what() : "and more");
    }
  }

  // One line for each mistake, with the code of the first.
  void ThrowIfAny() const {
    if (!messages_.empty()) Fail(code_, Join(messages_, "\n"));
  }

 private:
  static constexpr size_t kMaxMessages = 20;

  Strings messages_;
  gs_code code_ = GS_INVALID_ARGUMENT;
};

}  // namespace gs::framework
