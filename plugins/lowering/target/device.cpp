#include "target/device.hpp"

#include "gearshift/cpp/feature.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/tracing.hpp"

namespace gs::lowering {

Device::Device(Host host, std::string backend_name, gs_options options)
    : backend_name_(std::move(backend_name)) {
  const std::string name = "backend." + backend_name_;
  const auto feature = host.Acquire<gs_backend>(name, "1", GS_BACKEND_ID);
  backend_ = feature.table;
  InitFeatures(host, backend_name_);
  OptionList with_defaults = CheckedOptions(host, name + "@1");
  for (const gs_option& option : std::span(options.items, options.count)) {
    with_defaults.emplace_back(option.name, option.value);
  }
  Check(backend_->open(feature.self, OptionView(with_defaults).get(), &device_));
}

Device::~Device() { backend_->close(device_); }

void Device::RequireAbility(Ability ability) const {
  RequireSupport(abilities_.Has(ability), "backend ", backend_name_, " lacks the optional feature ",
                 FeatureNameOf(ability), "; see `gearshift feature report`");
}

void Device::CheckMemory(gs_memory memory, size_t bytes) const {
  WithContext([&] { Check(abilities_->check_memory(device_, memory, bytes)); }, "it needs ", bytes,
              " bytes of backend ", backend_name_, "'s memory");
}

void* Device::Allocate(size_t bytes) const {
  void* handle = nullptr;
  Check(backend_->allocate(device_, bytes, &handle));
  return handle;
}

void Device::Release(void* handle, size_t bytes) const {
  backend_->release(device_, handle, bytes);
}

Event::Event(const Device& device) : backend_(device.backend()) {
  Check(backend_.create_event(device.get(), &event_));
}

Stream::Stream(const Device& device) : device_(device), backend_(device.backend()) {
  Check(backend_.create_stream(device.get(), &stream_));
  log_ = &CallLog::Take();
}

Stream::~Stream() {
  backend_.destroy_stream(stream_);
  log_->GiveBack();
}

void Stream::NoteIdle() const {
  log_->NoteIdle();
  if (pinned_) pinned_->TakeAllBack();
}

void Stream::Upload(const void* source, size_t bytes, gs_memory target) const {
  if (bytes > 0) Check(backend_.upload(stream_, source, bytes, target));
}

void Stream::Download(gs_memory source, size_t bytes, void* target) const {
  if (bytes > 0) Check(backend_.download(stream_, source, bytes, target));
}

void Stream::Defer(gs_status* (*function)(void*), void* context) const {
  const Abilities& abilities = device_.abilities();
  if (!abilities.Has(Ability::kDeferredCalls)) return Enqueue(function, context);
  Check(abilities->defer(stream_, function, context));
}

void Stream::MarkTime(int64_t* out_ns) const {
  const Abilities& abilities = device_.abilities();
  if (abilities.Has(Ability::kClock)) return Check(abilities->mark_time(stream_, out_ns));
  const auto read_clock = [](void* ns) -> gs_status* {
    *static_cast<int64_t*>(ns) = NowNs();
    return nullptr;
  };
  Enqueue(read_clock, out_ns);
}

void Stream::Synchronize() const {
  gs_status* failure = backend_.synchronize(stream_);
  NoteIdle();
  Check(failure);
}

void Stream::Drain() const noexcept {
  gs_status_free(backend_.synchronize(stream_));
  NoteIdle();
}

}  // namespace gs::lowering
