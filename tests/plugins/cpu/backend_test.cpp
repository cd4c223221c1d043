// The backend's table, and what it learns about the machine.
#include "backend/backend.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <thread>

#include "backend/memory.hpp"
#include "device.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/processor.hpp"
#include "gearshift/cpp/usable_cpus.hpp"

namespace gs::cpu::test {
namespace {

constexpr const char* kSetVariable = "GEARSHIFT_CPU_INSTRUCTION_SET";

std::shared_ptr<Device> OpenWith(const std::vector<gs_option>& options) {
  gs_device* handle = nullptr;
  Check(BackendTable().open(nullptr, {options.data(), options.size()}, &handle));
  return {&Device::From(handle), [](Device* device) { BackendTable().close(device->handle()); }};
}

void ExpectRefusal(const std::vector<gs_option>& options, const std::string& message) {
  EXPECT_THAT([&] { OpenWith(options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
}

TEST(Backend, ReadsTheThreadCount) {
  EXPECT_EQ(OpenWith({{"threads", "3"}})->thread_count, 3);
  EXPECT_EQ(OpenWith({{"threads", ""}})->thread_count, UsableCpus());
  for (const char* bad : {"0", "-1", "two", "2x", "1.5", "1025", "99999999999999999999999"}) {
    ExpectRefusal({{"threads", bad}}, StrCat("option threads: '", bad, "'"));
  }
}

TEST(Backend, FollowsTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(OpenWith({})->thread_count, 1);
  }).join();
}

TEST(Backend, TakesTheInstructionSetFromTheOptionThenTheEnvironment) {
  const InstructionSet best = AvailableInstructionSets().front();
  setenv(kSetVariable, "baseline", 1);
  const auto from_environment = OpenWith({});
  const auto from_option = OpenWith({{"cpu.instruction_set", NameOf(best)}});
  setenv(kSetVariable, "mmx", 1);
  ExpectRefusal({}, StrCat(kSetVariable, ": 'mmx'"));
  unsetenv(kSetVariable);

  EXPECT_EQ(from_environment->instruction_set(), InstructionSet::kBaseline);
  EXPECT_EQ(from_option->instruction_set(), best);
  EXPECT_EQ(OpenWith({})->instruction_set(), best);
  const char* foreign = best.Has(Capability::kNeon) ? "avx2" : "neon";
  ExpectRefusal({{"cpu.instruction_set", foreign}}, StrCat("which has ", NameOf(best)));
}

std::string IdentityOf(const std::shared_ptr<Device>& device) {
  std::string text;
  Check(BackendTable().identify(device->handle(), SinkInto(text)));
  return text;
}

TEST(Backend, DoesWithoutAnExtensionAndSaysSoToTheCache) {
  const std::string refusals = ",no-avx512_vnni,no-avx_vnni,no-asimddp";
  for (const InstructionSet whole : AvailableInstructionSets()) {
    InstructionSet expected = whole;
    expected.Remove(Capability::kAvx512Vnni);
    expected.Remove(Capability::kAvxVnni);
    expected.Remove(Capability::kNeonDot);
    const auto with = OpenWith({{"cpu.instruction_set", NameOf(whole)}});
    const auto without = OpenWith({{"cpu.instruction_set", (NameOf(whole) + refusals).c_str()}});
    EXPECT_EQ(with->instruction_set(), whole);
    EXPECT_EQ(without->instruction_set(), expected);
    EXPECT_EQ(IdentityOf(with) == IdentityOf(without), expected == whole);
  }
  ExpectRefusal({{"cpu.instruction_set", "baseline,no-vnni"}}, "these can: no-avx512_vnni, ");
  ExpectRefusal({{"cpu.instruction_set", "baseline,"}}, "'' cannot follow");
}

#if defined(__x86_64__)
std::string NamesOf(const Processor& processor) {
  std::string names;
  for (const InstructionSet set : InstructionSetsOf(processor)) names += FullNameOf(set) + ' ';
  return names;
}

TEST(InstructionSet, HasWhatLinuxListsForThisProcessor) {
  std::ifstream cpu_info("/proc/cpuinfo");
  std::string flags;
  while (std::getline(cpu_info, flags) && !flags.starts_with("flags")) continue;
  const auto is_listed = [&](const char* name) {
    return (flags + ' ').find(StrCat(' ', name, ' ')) != std::string::npos;
  };
  const auto is_found = [](Capability capability) {
    return std::ranges::any_of(AvailableInstructionSets(),
                               [=](InstructionSet set) { return set.Has(capability); });
  };
  using enum Capability;
  for (const auto& [capability, name] : {std::pair(kAvx2, "avx2"),
                                         {kAvxVnni, "avx_vnni"},
                                         {kAvx512, "avx512bw"},
                                         {kAvx512Vnni, "avx512_vnni"},
                                         {kAvx512Bf16, "avx512_bf16"},
                                         {kAmxInt8, "amx_int8"},
                                         {kAmxBf16, "amx_bf16"}}) {
    // A kernel that is older than the processor lists less.
    if (is_listed(name)) {
      EXPECT_TRUE(is_found(capability)) << name;
    }
  }
  EXPECT_EQ(is_found(kAvx512), is_listed("avx512bw"));
  EXPECT_FALSE(is_found(kNeon));
}

// The bits are those of the compiler's <cpuid.h>.
TEST(InstructionSet, TellsExtensionsApartAndNeedsTheirRegistersSaved) {
  Processor processor{.leaf1_ecx = bit_FMA | bit_AVX | bit_F16C,
                      .leaf7_ebx = bit_BMI | bit_AVX2 | bit_BMI2,
                      .xcr0 = 0x602e7};
  EXPECT_EQ(NamesOf(processor), "avx2 baseline ");
  processor.leaf7_ebx |= bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | uint32_t{bit_AVX512VL};
  EXPECT_EQ(NamesOf(processor), "avx512 avx2 baseline ");
  processor.leaf7_ecx = bit_AVX512VNNI;
  EXPECT_EQ(NamesOf(processor), "avx512 (avx512_vnni) avx2 baseline ");
  processor.leaf7_1_eax = bit_AVX512BF16 | bit_AVXVNNI;
  processor.leaf7_edx = UINT32_MAX;
  EXPECT_EQ(NamesOf(processor),
            "avx512 (avx512_vnni avx512_bf16 amx_int8 amx_bf16) avx2 (avx_vnni) baseline ");
  processor.xcr0 = 0xe7;
  EXPECT_EQ(NamesOf(processor), "avx512 (avx512_vnni avx512_bf16) avx2 (avx_vnni) baseline ");
  processor.xcr0 = 7;
  EXPECT_EQ(NamesOf(processor), "avx2 (avx_vnni) baseline ");
  processor.xcr0 = 3;
  EXPECT_EQ(NamesOf(processor), "baseline ");
}
#endif

TEST(Backend, CopiesThroughAlignedBlocks) {
  const gs_backend& backend = BackendTable();
  const auto device = OpenWith({{"threads", "1"}});
  gs_stream* stream = nullptr;
  Check(backend.create_stream(device->handle(), &stream));
  for (const size_t bytes : {size_t{5}, kHugePageBytes - 1, kHugePageBytes, kHugePageBytes + 7}) {
    void* block = nullptr;
    Check(backend.allocate(device->handle(), bytes, &block));
    const size_t alignment = bytes < kHugePageBytes ? GS_BLOCK_ALIGNMENT : kHugePageBytes;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0);
    char text[5] = {};
    Check(backend.upload(stream, "gear", sizeof(text), {block, bytes - sizeof(text)}));
    Check(backend.download(stream, {block, bytes - sizeof(text)}, sizeof(text), text));
    Check(backend.synchronize(stream));
    EXPECT_STREQ(text, "gear");
    backend.release(device->handle(), block, bytes);
  }
  backend.destroy_stream(stream);
}

TEST(Backend, ReportsABlockThatCannotExist) {
  void* block = nullptr;
  const OwnedStatus status(BackendTable().allocate(OpenWith({})->handle(), SIZE_MAX, &block));
  ASSERT_NE(status, nullptr);
  EXPECT_EQ(status->code, GS_OUT_OF_MEMORY);
}

std::optional<size_t> QuotaOfTree(const std::map<std::string, std::string>& files) {
  std::string root = testing::TempDir() + "cgroup-XXXXXX";
  Require(mkdtemp(root.data()) != nullptr, "cannot make ", root);
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  const std::optional<size_t> quota = CpuQuota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheTightestAmongAGroupAndItsAncestors) {
  EXPECT_EQ(QuotaOfTree({{"/proc/self/cgroup", "0::/a/b/c\n"},
                         {"/sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"},
                         {"/sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                         {"/sys/fs/cgroup/a/cpu.max", "250000 100000\n"}}),
            3);
}

TEST(CpuQuota, IsFoundInAContainerOfVersionOne) {
  EXPECT_EQ(QuotaOfTree({{"/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/id\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(QuotaOfTree({}), std::nullopt);
  EXPECT_EQ(QuotaOfTree({{"/proc/self/cgroup", "1:cpu:/\n0::/\n"},
                         {"/sys/fs/cgroup/cpu.max", "max 100000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace gs::cpu::test
