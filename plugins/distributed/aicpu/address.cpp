// A virtual address names the same place in a window on every rank.
#include "aicpu/address.hpp"

#include "aicpu/fault.hpp"

namespace gs::distributed {
namespace {

struct BitField {
  uint64_t largest() const { return (uint64_t{1} << width) - 1; }

  const char* name;
  uint64_t VirtualAddress::* member;
  unsigned shift;
  unsigned width;
};

constexpr std::array<BitField, 4> kAddressFields = {{
    {"offset", &VirtualAddress::offset, 0, 42},
    {"max_tile_num", &VirtualAddress::max_tile_num, 42, 12},
    {"group", &VirtualAddress::group, 54, 2},
    {"mem_type", &VirtualAddress::mem_type, 56, 2},
}};
constexpr uint64_t kAddressMark = uint64_t{1} << 58;

}  // namespace

uint64_t EncodeAddress(const VirtualAddress& address) {
  uint64_t vaddr = kAddressMark;
  for (const BitField& field : kAddressFields) {
    const uint64_t value = address.*field.member;
    Ensure(value <= field.largest(), FaultKind::kFieldOverflow, field.name, " is ", value,
           ", allowed 0..", field.largest());
    vaddr |= value << field.shift;
  }
  return vaddr;
}

VirtualAddress DecodeAddress(uint64_t vaddr) {
  VirtualAddress address;
  for (const BitField& field : kAddressFields) {
    address.*field.member = (vaddr >> field.shift) & field.largest();
  }
  return address;
}

}  // namespace gs::distributed
