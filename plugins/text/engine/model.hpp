// A checkpoint in a graph manager of its own, with its tokenizer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/settings.hpp"
#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/tokenizer.hpp"
#include "gearshift/draft/checkpoint.h"
#include "gearshift/draft/text.h"

namespace gs::text {

// The path of a folder or a GGUF file, after downloading it if need be.
std::string ResolveModel(Host host, const std::string& model, bool needs_weights);

class Model {
 public:
  // The options are the engine's, checked.
  Model(Host host, const gs_model_source& source, const OptionList& options);

  Host host() const { return host_; }
  const EngineSettings& settings() const { return settings_; }
  const gs_checkpoint_info& info() const { return info_; }
  const Tokenizer* tokenizer() const { return tokenizer_ ? &*tokenizer_ : nullptr; }

  // The ids that it can choose. Its embedding may have more rows.
  size_t vocabulary() const { return vocabulary_; }
  // Those of them that end a text, sorted.
  std::span<const int32_t> end_ids() const { return end_ids_; }
  // The most tokens of a sequence, which for a decoder also fit its pages.
  size_t context() const { return context_; }
  size_t pages() const { return pages_; }
  size_t step_tokens() const;
  bool is_on_cpu() const { return backend_ == "cpu"; }

  size_t InputNumber(std::string_view name) const;
  size_t OutputNumber(std::string_view name) const;
  gs_route Run(std::span<const gs_tensor> inputs, gs_output_allocator outputs,
               gs_interruption interruption, uint64_t flags = 0);

  // The JSON object of gs_text.describe.
  std::string Describe() const;
  std::string Gears() const;  // That of gs_text.gears.

 private:
  static constexpr gs_graph_id kGraph = 0;

  OptionList GraphOptions() const;

  Host host_;
  EngineSettings settings_;
  OptionView view_{settings_.passed_on};
  std::string backend_;
  std::string path_;
  gs_checkpoint_info info_{.struct_size = sizeof(gs_checkpoint_info)};
  std::optional<Tokenizer> tokenizer_;
  size_t vocabulary_ = 0;
  std::vector<int32_t> end_ids_;
  size_t context_ = 0;
  size_t pages_ = 0;
  GraphManager manager_;
};

}  // namespace gs::text
