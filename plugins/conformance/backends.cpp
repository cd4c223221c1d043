// Backends: memory, the order of a stream's work, failures and events. What queued work touches is
// declared before the device, so that it outlives the streams when a check fails.
#include <chrono>
#include <mutex>
#include <thread>

#include "open_device.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

// Queued calls sign it with a letter each.
class Journal {
 public:
  // It dawdles first, so that later work would overtake it if it could.
  static gs_status* SlowA(void* journal) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return Sign(journal, 'a');
  }
  static gs_status* QuickB(void* journal) { return Sign(journal, 'b'); }
  static gs_status* Failing(void* /*journal*/) { return gs_status_new(GS_IO_ERROR, "on purpose"); }

  void Expect(std::string_view letters, const char* fault) {
    const std::lock_guard lock(mutex_);
    Require(letters_ == letters, fault);
  }

 private:
  static gs_status* Sign(void* context, char letter) {
    auto& journal = *static_cast<Journal*>(context);
    const std::lock_guard lock(journal.mutex_);
    journal.letters_ += letter;
    return nullptr;
  }

  std::mutex mutex_;
  std::string letters_;
};

void CopiesBothWays(Subject& subject) {
  for (const size_t bytes : {1, 63, 4096, 1000003}) {
    const size_t offset = GS_BLOCK_ALIGNMENT * subject.Draw(1, 3);
    const std::string first = subject.DrawBytes(offset + bytes);
    const std::string second = subject.DrawBytes(1 + bytes);  // Sent from an odd address.
    std::string back(first.size(), '\0');
    OpenDevice device(subject.host(), subject->name, subject.As<gs_backend>());
    gs_stream* stream = device.NewStream();
    void* block = device.NewBlock(first.size());
    Check(device->upload(stream, first.data(), first.size(), {block, 0}));
    Check(device->upload(stream, second.data() + 1, bytes, {block, offset}));
    Check(device->download(stream, {block, 0}, back.size(), back.data()));
    Check(device->synchronize(stream));
    Require(back == first.substr(0, offset) + second.substr(1), "an upload of ", bytes,
            " bytes at offset ", offset, " did not come back as it went");
    if ((device->flags & GS_BACKEND_HOST_ADDRESSABLE) == 0) continue;
    Require(reinterpret_cast<uintptr_t>(block) % GS_BLOCK_ALIGNMENT == 0, "a block is not aligned");
    Require(back == std::string_view(static_cast<const char*>(block), back.size()),
            "it is host-addressable, but a handle is not the address of the bytes");
  }
}

void WorksInOrder(Subject& subject) {
  Journal journal;
  OpenDevice device(subject.host(), subject->name, subject.As<gs_backend>());
  Require(device->max_streams(device.get()) > 0, "max_streams is 0");
  gs_stream* stream = device.NewStream();
  Check(device->enqueue(stream, Journal::SlowA, &journal));
  Check(device->enqueue(stream, Journal::QuickB, &journal));
  Check(device->synchronize(stream));
  journal.Expect("ab", "after synchronize, the queued calls had not all run in their order");
}

void RecoversFromAFailure(Subject& subject) {
  Journal journal;
  OpenDevice device(subject.host(), subject->name, subject.As<gs_backend>());
  gs_stream* stream = device.NewStream();
  Check(device->enqueue(stream, Journal::Failing, &journal));
  Check(device->enqueue(stream, Journal::SlowA, &journal));
  Require(CodeOf(device->synchronize(stream)) == GS_IO_ERROR,
          "synchronize did not return the failure of a queued call");
  journal.Expect("", "the stream went on after a failure");
  Check(device->enqueue(stream, Journal::QuickB, &journal));
  Check(device->synchronize(stream));
  journal.Expect("b", "the stream did no work once its failure was collected");
}

void JoinsStreamsByEvents(Subject& subject) {
  Journal journal;
  OpenDevice device(subject.host(), subject->name, subject.As<gs_backend>());
  gs_stream* first = device.NewStream();
  gs_stream* second = device.NewStream();
  gs_event* event = device.NewEvent();
  const auto hand_over = [&](gs_status* (*work)(void*)) {
    Check(device->enqueue(first, work, &journal));
    Check(device->record_event(first, event));
    Check(device->wait_event(second, event));
    Check(device->enqueue(second, Journal::QuickB, &journal));
    return CodeOf(device->synchronize(second));
  };
  Require(hand_over(Journal::SlowA) == 0, "a stream failed after wait_event");
  journal.Expect("ab", "a stream did not wait for an event");
  Require(hand_over(Journal::Failing) == GS_IO_ERROR, "wait_event did not pass a failure on");
  Require(CodeOf(device->synchronize_event(event)) == GS_IO_ERROR,
          "synchronize_event did not return the event's failure");
}

}  // namespace

Suite BackendSuite() {
  static constexpr gs_check kChecks[] = {MakeCheck<CopiesBothWays>(GS_BACKEND_ID, "memory"),
                                         MakeCheck<WorksInOrder>(GS_BACKEND_ID, "order"),
                                         MakeCheck<RecoversFromAFailure>(GS_BACKEND_ID, "failures"),
                                         MakeCheck<JoinsStreamsByEvents>(GS_BACKEND_ID, "events")};
  return kChecks;
}

}  // namespace gs::conformance
