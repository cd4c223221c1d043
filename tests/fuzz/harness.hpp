// What all fuzz targets share. A program has one Target, and libFuzzer hands it each input.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gs::fuzz {

class Target {
 public:
  using Read = void (*)(std::string_view input);
  // False leaves the input to libFuzzer's own mutations.
  using Mutate = bool (*)(std::string& input, unsigned seed);

  explicit Target(Read read, Mutate mutate = nullptr) noexcept;
};

// False after a clean refusal. An internal error, or any other exception, is a finding.
bool Attempt(const std::function<void()>& work);

[[noreturn]] void Report(const std::string& finding);

// One of libFuzzer's own mutations.
std::string MutatedBytes(std::string bytes, size_t max_bytes);

}  // namespace gs::fuzz
