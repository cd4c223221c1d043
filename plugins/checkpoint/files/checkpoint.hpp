// A checkpoint's settings and tensors, under the names that its files give them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "files/json_file.hpp"
#include "files/stored_tensor.hpp"
#include "weights/weight.hpp"

namespace gs::checkpoint {

class Checkpoint {
 public:
  // `path` is a folder or a GGUF file. With random weights, a folder needs only its config.json.
  Checkpoint(const std::string& path, FileOpener open, bool has_random_weights = false);
  ~Checkpoint();

  bool is_gguf() const { return folder_.empty(); }
  // If so, there are no tensors to find, and Get makes up whatever it is asked for.
  bool is_made_up() const { return has_random_weights_; }

  // config.json, whose quantization_config has been checked. Of a GGUF file it is the metadata, as
  // one flat object without the tokenizer's lists: "general.architecture", "llama.block_count"...
  const Json& config() const { return *config_; }

  // Another file of the folder, such as "1_Pooling/config.json". A JSON null if there is none.
  Json ReadJson(const std::string& name) const;

  // The checkpoint in a folder within this one, such as "2_Dense".
  std::unique_ptr<Checkpoint> Within(const std::string& folder) const;

  // Null if there is no such tensor.
  const Shape* ShapeOf(const std::string& name) const;
  bool Has(const std::string& name) const { return ShapeOf(name) != nullptr; }

  // Fails, naming the tensor and its file, unless it is there in this shape and a known type.
  // FP8 comes widened by NAME_scale_inv. NAME_blocks and NAME_scales are one tensor NAME, in MXFP4
  // and of shape [experts, out, in].
  Weight Get(const std::string& name, const Shape& shape) const;

  // The tensors that Get was never asked for, so that an architecture can refuse to ignore them.
  std::vector<std::string> UnusedTensors() const;
  void ForgetUses() const { used_.clear(); }

  uint64_t CountParameters() const;
  std::vector<int32_t> StopIds() const;

 private:
  Weight MadeUp(const std::string& name, const Shape& shape) const;

  std::string folder_;
  std::string prefix_;  // The way from the outermost checkpoint to this one.
  FileOpener open_;
  bool has_random_weights_;
  std::unique_ptr<Json> config_;
  StoredTensors tensors_;
  mutable std::map<std::string, Weight> used_;
};

}  // namespace gs::checkpoint
