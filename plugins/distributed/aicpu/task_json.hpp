// Waits, tables and addresses as JSON.
#pragma once

#include "aicpu/address.hpp"
#include "aicpu/json_fields.hpp"
#include "aicpu/signal.hpp"

namespace gs::distributed {

Wait WaitFromJson(const Field& object);
VirtualAddress AddressFromJson(const Field& object);
std::vector<GroupContext> ContextsFromJson(const Field& list);

// What WaitFromJson reads.
Json WaitJson(const Wait& wait);
Json DecodedJson(const TaskCode& code);
Json ResolvedJson(const ResolvedSignal& signal);
Json AddressJson(const VirtualAddress& address);

// For values of 64 bits, which many JSON readers would round as numbers.
std::string HexText(uint64_t value);

}  // namespace gs::distributed
