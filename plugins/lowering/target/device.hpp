// An open backend, with its streams and events.
#pragma once

#include <memory>
#include <string>

#include "gearshift/backend.h"
#include "gearshift/cpp/host.hpp"
#include "target/abilities.hpp"
#include "target/kernel_calls.hpp"
#include "target/pinned_arena.hpp"

namespace gs::lowering {

class Device {
 public:
  Device(Host host, std::string backend_name, gs_options options);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const std::string& backend_name() const { return backend_name_; }
  const gs_backend& backend() const { return *backend_; }
  gs_device* get() const { return device_; }
  bool Has(uint64_t flag) const { return (backend_->flags & flag) != 0; }
  size_t max_streams() const { return backend_->max_streams(device_); }

  // It has none until this is called, which is only for a second backend.
  void NegotiateAbilities(Host host) { abilities_ = Abilities(host, backend_name_, backend_); }
  const Abilities& abilities() const { return abilities_; }
  void RequireAbility(Ability ability) const;

  // For memory that a caller says is this backend's.
  void CheckMemory(gs_memory memory, size_t bytes) const;

  void* Allocate(size_t bytes) const;
  void Release(void* handle, size_t bytes) const;

 private:
  std::string backend_name_;
  const gs_backend* backend_;
  gs_device* device_ = nullptr;
  Abilities abilities_;
};

class Event {
 public:
  explicit Event(const Device& device);
  ~Event() { backend_.destroy_event(event_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  gs_event* get() const { return event_; }
  void Synchronize() const { Check(backend_.synchronize_event(event_)); }

 private:
  const gs_backend& backend_;
  gs_event* event_ = nullptr;
};

class Stream {
 public:
  explicit Stream(const Device& device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  gs_stream* get() const { return stream_; }
  const Device& device() const { return device_; }

  // For a stream that serves runs. Null without it, and if the backend cannot pin memory.
  void ReservePinnedMemory() { pinned_ = PinnedArena::TryToPin(device_); }
  PinnedArena* pinned() const { return pinned_.get(); }

  void Upload(const void* source, size_t bytes, gs_memory target) const;
  void Download(gs_memory source, size_t bytes, void* target) const;
  void Enqueue(gs_status* (*function)(void*), void* context) const {
    Check(backend_.enqueue(stream_, function, context));
  }
  // For a call that the stream's later work does not depend on.
  void Defer(gs_status* (*function)(void*), void* context) const;
  // *out_ns is set for the calls that follow.
  void MarkTime(int64_t* out_ns) const;
  void Record(const Event& event) const { Check(backend_.record_event(stream_, event.get())); }
  void Wait(const Event& event) const { Check(backend_.wait_event(stream_, event.get())); }
  void Synchronize() const;

  // Before a call that may leave work on the stream, in case that work crashes.
  void NoteQueued(const KernelCall& call) const { log_->NoteQueued(call); }

  // Synchronizes after a failure, when further ones add nothing.
  void Drain() const noexcept;

 private:
  void NoteIdle() const;

  const Device& device_;
  const gs_backend& backend_;
  gs_stream* stream_ = nullptr;
  CallLog* log_ = nullptr;
  std::unique_ptr<PinnedArena> pinned_;
};

}  // namespace gs::lowering
