// A backend's optional abilities. As in backends.cpp, what queued work touches outlives the device.
#include "gearshift/cpp/abilities.hpp"

#include <algorithm>
#include <memory>

#include "gearshift/cpp/feature.hpp"
#include "gearshift/cpp/tracing.hpp"
#include "open_device.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

std::string BackendNameOf(const Subject& subject) {
  constexpr std::string_view kPrefix = "abilities.";
  const std::string_view name = subject->name;
  Require(name.starts_with(kPrefix), "it is found only under the name abilities.BACKEND");
  return std::string(name.substr(kPrefix.size()));
}

// A device of the backend that the abilities belong to, with one stream.
class AbleDevice : public OpenDevice {
 public:
  explicit AbleDevice(const Subject& subject)
      : AbleDevice(subject, "backend." + BackendNameOf(subject)) {}

  void Write(const std::string& bytes, gs_memory target) const {
    Check((*this)->upload(stream, bytes.data(), bytes.size(), target));
    Check((*this)->synchronize(stream));
  }

  std::string Read(gs_memory source, size_t count) const {
    std::string bytes(count, '\0');
    Check((*this)->download(stream, source, count, bytes.data()));
    Check((*this)->synchronize(stream));
    return bytes;
  }

  const gs_abilities can;
  gs_stream* const stream;

 private:
  AbleDevice(const Subject& subject, const std::string& name)
      : OpenDevice(subject.host(), name,
                   subject.host().Acquire<gs_backend>(name, "1", GS_BACKEND_ID)),
        can(ReadStruct(subject.As<gs_abilities>().table)),
        stream(NewStream()) {
    Require(can.backend == operator->(), "its member backend is not the table of ", name);
  }
};

void MatchesItsRecords(Subject& subject) {
  const AbleDevice device(subject);
  const Feature<gs_negotiator> negotiator = FindNegotiator(subject.host());
  if (negotiator.table == nullptr) return subject.Skip("the feature plugin is missing");
  const std::string backend = BackendNameOf(subject);
  Check(negotiator->init(negotiator.self, backend.c_str()));
  for (const Ability ability : kEveryAbility) {
    const char* name = FeatureNameOf(ability);
    gs_feature_decision decision{.struct_size = sizeof(decision)};
    Check(negotiator->is_support_feature(negotiator.self, backend.c_str(), name, &decision));
    const bool has_functions = HasFunctionsFor(device.can, ability);
    Require(has_functions || decision.supported == 0, "it offers ", name,
            ", but lacks a function for it");
    if (has_functions && decision.supported == 0) {
      subject.Note(name, " will not be used: ", decision.reason_text);
    }
  }
}

void SharesAndKnowsItsBlocks(Subject& subject) {
  std::string sent = subject.DrawBytes(1000);
  AbleDevice callers(subject);
  const AbleDevice models(subject);
  void* block = callers.NewBlock(sent.size());
  callers.Write(sent, {block, 0});
  const auto code_for = [&](gs_memory memory, size_t bytes) {
    return CodeOf(models.can.check_memory(models.get(), memory, bytes));
  };
  Require(code_for({block, 0}, 1000) == 0 && code_for({block, 999}, 1) == 0,
          "check_memory refused a block of another gs_device");
  Require(models.Read({block, 0}, sent.size()) == sent, "a block does not serve another gs_device");
  // A driver may round a block's size up.
  Require(code_for({block, 0}, size_t{1} << 40) == GS_INVALID_ARGUMENT &&
              code_for({block, SIZE_MAX}, 2) == GS_INVALID_ARGUMENT,
          "check_memory did not refuse bytes beyond a block");
  Require(code_for({sent.data(), 0}, sent.size()) == GS_INVALID_ARGUMENT,
          "check_memory did not refuse a host address");
}

// change(device, target, bytes) returns what those bytes must then be. Their neighbours must stay.
void ChangesOnlyItsTarget(Subject& subject, const char* call, const auto& change) {
  for (const size_t bytes : {1, 63, 4096, 1000003}) {
    const size_t offset = subject.Draw(1, 200);
    std::string expected = subject.DrawBytes(offset + bytes + GS_BLOCK_ALIGNMENT);
    AbleDevice device(subject);
    void* block = device.NewBlock(expected.size());
    device.Write(expected, {block, 0});
    expected.replace(offset, bytes, change(device, gs_memory{block, offset}, bytes));
    Require(device.Read({block, 0}, expected.size()) == expected, "a ", call, " of ", bytes,
            " bytes at offset ", offset, " left wrong bytes");
  }
}

void CopiesWithin(Subject& subject) {
  ChangesOnlyItsTarget(subject, "copy", [&](AbleDevice& device, gs_memory target, size_t bytes) {
    const gs_memory source{device.NewBlock(bytes + 3), 3};
    std::string content = subject.DrawBytes(bytes);
    device.Write(content, source);
    Check(device.can.copy(device.stream, source, bytes, target));
    return content;
  });
}

void Fills(Subject& subject) {
  ChangesOnlyItsTarget(subject, "fill", [&](AbleDevice& device, gs_memory target, size_t bytes) {
    const auto value = static_cast<uint8_t>(subject.Draw(0, 255));
    Check(device.can.fill(device.stream, target, bytes, value));
    return std::string(bytes, static_cast<char>(value));
  });
}

void CopiesThroughPinnedMemory(Subject& subject) {
  const std::string sent = subject.DrawBytes(100003);
  const size_t bytes = sent.size();
  AbleDevice device(subject);
  void* address = nullptr;
  Check(device.can.allocate_pinned(device.get(), 2 * bytes, &address));
  Require(address != nullptr, "allocate_pinned gave NULL");
  const std::shared_ptr<char> pinned(static_cast<char*>(address), [&](char* block) {
    gs_status_free(device->synchronize(device.stream));
    device.can.release_pinned(device.get(), block, 2 * bytes);
  });
  Require(reinterpret_cast<uintptr_t>(address) % GS_BLOCK_ALIGNMENT == 0, "it is not aligned");
  std::ranges::copy(sent, pinned.get());
  const gs_memory block{device.NewBlock(bytes), 0};
  Check(device->upload(device.stream, pinned.get(), bytes, block));
  Check(device->download(device.stream, block, bytes, pinned.get() + bytes));
  Check(device->synchronize(device.stream));
  Require(std::string_view(pinned.get() + bytes, bytes) == sent,
          "bytes did not come back as they went");
}

void ReplaysWhatItRecorded(Subject& subject) {
  constexpr size_t kBytes = 4096;
  const std::string untouched(kBytes, '-');
  std::string sent = subject.DrawBytes(kBytes);
  std::string back = untouched;
  AbleDevice device(subject);
  const gs_memory block{device.NewBlock(kBytes), 0};
  Check(device.can.begin_recording(device.stream));
  OwnedStatus failure(Guard([&] {
    Check(device->upload(device.stream, sent.data(), kBytes, block));
    Check(device->download(device.stream, block, kBytes, back.data()));
  }));
  gs_recorded_work* made = nullptr;
  OwnedStatus refusal = WellFormed(device.can.end_recording(device.stream, &made));
  if (refusal && refusal->code == GS_UNSUPPORTED) return subject.Skip(refusal->message);
  Check(refusal.release());
  const std::shared_ptr<gs_recorded_work> recording(made, [&](gs_recorded_work* ended) {
    gs_status_free(device->synchronize(device.stream));
    device.can.destroy_recording(ended);
  });
  Check(failure.release());
  Check(device->synchronize(device.stream));
  Require(back == untouched, "work was done while it was being recorded");

  const auto replay = [&] {
    std::ranges::copy(subject.DrawBytes(kBytes), sent.begin());
    Check(device.can.replay(device.stream, made));
    return CodeOf(device->synchronize(device.stream));
  };
  Require(replay() == 0 && back == sent, "a replay did not do the recorded work");
  const auto fail = [](void*) { return gs_status_new(GS_IO_ERROR, "on purpose"); };
  Check(device->enqueue(device.stream, fail, nullptr));
  Require(replay() == GS_IO_ERROR, "a replay hid the stream's failure");
  Require(replay() == 0 && back == sent, "a later replay did not read the memory afresh");
}

void DefersCallsUntilTheWorkIsDone(Subject& subject) {
  struct Download {
    std::string bytes = std::string(4096, '-');
    std::string seen;
  } download;
  const std::string sent = subject.DrawBytes(download.bytes.size());
  AbleDevice device(subject);
  const gs_memory block{device.NewBlock(sent.size()), 0};
  device.Write(sent, block);
  Check(device->download(device.stream, block, sent.size(), download.bytes.data()));
  const auto look = [](void* context) {
    auto& done = *static_cast<Download*>(context);
    return Guard([&] { done.seen = done.bytes; });
  };
  Check(device.can.defer(device.stream, look, &download));
  Check(device->synchronize(device.stream));
  Require(download.seen == sent, "a deferred call came before the earlier work, or not at all");
}

void TellsTheHostsTime(Subject& subject) {
  constexpr int64_t kLeewayNs = 1'000'000;
  int64_t first_ns = 0;
  int64_t second_ns = 0;
  AbleDevice device(subject);
  const int64_t before_ns = NowNs();
  Check(device.can.mark_time(device.stream, &first_ns));
  Check(device.can.mark_time(device.stream, &second_ns));
  Check(device->synchronize(device.stream));
  Require(before_ns - kLeewayNs <= first_ns && first_ns <= second_ns &&
              second_ns <= NowNs() + kLeewayNs,
          "its marks are not times of CLOCK_MONOTONIC, in their order");
}

void KnowsItsFreeMemory(Subject& subject) {
  AbleDevice device(subject);
  uint64_t bytes = 0;
  Check(device.can.free_bytes(device.get(), &bytes));
  device.NewBlock(1);
  Require(bytes > 0, "it has no memory free, and yet allocates");
}

template <Ability kAbility, void (*kBody)(Subject&)>
void IfItHas(Subject& subject) {
  if (HasFunctionsFor(ReadStruct(subject.As<gs_abilities>().table), kAbility))
    return kBody(subject);
  subject.Skip(StrCat("it does not have ", FeatureNameOf(kAbility)));
}

}  // namespace

Suite AbilitySuite() {
  using enum Ability;
  static constexpr gs_check kChecks[] = {
      MakeCheck<MatchesItsRecords>(GS_ABILITIES_ID, "records"),
      MakeCheck<IfItHas<kPorts, SharesAndKnowsItsBlocks>>(GS_ABILITIES_ID, "ports"),
      MakeCheck<IfItHas<kCopy, CopiesWithin>>(GS_ABILITIES_ID, "copy"),
      MakeCheck<IfItHas<kFill, Fills>>(GS_ABILITIES_ID, "fill"),
      MakeCheck<IfItHas<kPinnedMemory, CopiesThroughPinnedMemory>>(GS_ABILITIES_ID, "pinned"),
      MakeCheck<IfItHas<kReplay, ReplaysWhatItRecorded>>(GS_ABILITIES_ID, "replay"),
      MakeCheck<IfItHas<kDeferredCalls, DefersCallsUntilTheWorkIsDone>>(GS_ABILITIES_ID,
                                                                        "deferred"),
      MakeCheck<IfItHas<kClock, TellsTheHostsTime>>(GS_ABILITIES_ID, "clock"),
      MakeCheck<IfItHas<kFreeMemory, KnowsItsFreeMemory>>(GS_ABILITIES_ID, "free")};
  return kChecks;
}

}  // namespace gs::conformance
