// Codes, signals and addresses, explained for people.
#pragma once

#include <string>

#include "aicpu/signal.hpp"

namespace gs::distributed {

// A row for each field of the words, which decoded to the code.
std::string ExplainCode(std::span<const int32_t> words, const TaskCode& code);

std::string ExplainSignal(const TaskCode& code, const ResolvedSignal& signal);

std::string ExplainAddress(uint64_t vaddr);

}  // namespace gs::distributed
