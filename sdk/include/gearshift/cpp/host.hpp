// The host table, options and text sinks, for C++.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/structs.hpp"
#include "gearshift/host.h"

namespace gs {

template <typename Table>
struct Feature {
  const Table* table = nullptr;
  void* self = nullptr;
  const Table* operator->() const { return table; }
};

inline gs_text_sink SinkInto(std::string& text) {
  return {&text, [](void* context, const char* piece, size_t bytes) noexcept {
            static_cast<std::string*>(context)->append(piece, bytes);
          }};
}

inline void Write(gs_text_sink sink, std::string_view text) {
  sink.write(sink.context, text.data(), text.size());
}

// Empty if the option is absent.
inline std::string_view FindOption(gs_options options, std::string_view name) {
  std::string_view value;
  for (const gs_option& option : std::span(options.items, options.count)) {
    if (option.name == name) value = option.value != nullptr ? option.value : "";
  }
  return value;
}

class Host {
 public:
  explicit Host(const gs_host* table) : table_(table) {}

  // For the features of a plugin that has no state of its own.
  static Host FromSelf(void* self) { return Host(static_cast<const gs_host*>(self)); }

  const gs_host* table() const { return table_; }

  template <typename... Parts>
  void Log(gs_log_level level, const Parts&... parts) const {
    table_->log(table_, level, StrCat(parts...).c_str());
  }

  // FAILED_PRECONDITION if the table is too short, or lacks a required member.
  template <typename Table>
  Feature<Table> Acquire(const std::string& name, const char* version,
                         const char* interface_id) const {
    gs_feature feature{};
    Check(table_->acquire(table_, name.c_str(), version, interface_id, &feature));
    const auto* table = static_cast<const Table*>(feature.table);
    if constexpr (HasContract<Table>) {
      if (const OwnedStatus flaw(Guard([&] { RequireStruct(table); })); flaw != nullptr) {
        Fail(GS_FAILED_PRECONDITION, name, ": ", flaw->message, "; mend and rebuild its plugin");
      }
    }
    return {table, feature.self};
  }

  std::vector<std::string> FeatureNames(const char* interface_id) const {
    std::vector<std::string> names;
    const auto visit = [](void* context, const gs_feature_info* feature) noexcept {
      static_cast<std::vector<std::string>*>(context)->emplace_back(feature->name);
    };
    table_->list_features(table_, interface_id, visit, &names);
    return names;
  }

  // Takes and returns a JSON object.
  std::string RunStep(const std::string& step, const std::string& options_json) const {
    std::string result;
    Check(table_->run_step(table_, step.c_str(), options_json.c_str(), SinkInto(result)));
    return result;
  }

  void ThrowIfCancelled() const {
    if (table_->is_cancelled(table_) != 0) Fail(GS_CANCELLED, "interrupted");
  }

 private:
  const gs_host* table_;
};

}  // namespace gs
