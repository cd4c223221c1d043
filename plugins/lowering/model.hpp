// An imported and checked model, with all that its programs share.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/attachments.hpp"
#include "compile/host_resource_center.hpp"
#include "gearshift/model.h"
#include "onnx/importer.hpp"
#include "target/target.hpp"

namespace gs::lowering {

class Model {
 public:
  Model(Host host, const gs_model_source& source, gs_options options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Target& target() const { return target_; }
  HostResourceCenter& resources() { return resources_; }
  Attachments& attachments() { return attachments_; }
  size_t thread_limit() const { return thread_limit_; }
  size_t memory_limit_bytes() const { return memory_limit_bytes_; }

  // Optimised for any input that the model allows.
  const Graph& graph() const { return imported_.graph; }
  const gs_signature& signature() const { return signature_; }
  const std::map<std::string, size_t>& imported_operators() const { return imported_operators_; }

 private:
  void Import(const std::string& path);
  void BuildSignature();

  Target target_;
  HostResourceCenter resources_;
  Attachments attachments_;
  size_t thread_limit_;
  size_t memory_limit_bytes_;
  ImportedModel imported_;
  std::map<std::string, size_t> imported_operators_;
  std::vector<gs_port> ports_;
  std::vector<const gs_port*> port_list_;  // Inputs, then outputs.
  gs_signature signature_{};
};

}  // namespace gs::lowering
