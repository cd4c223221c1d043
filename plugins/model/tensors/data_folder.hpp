// A folder of tensor files: one request, and perhaps the outputs expected of it.
#pragma once

#include <string>
#include <vector>

#include "gearshift/io/host_tensor.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

class DataFolder {
 public:
  // Matches the folder's .npy and .pb files to the model's inputs and outputs, and reads none.
  // A file that matches nothing, two files for one port and an input with no file are errors.
  // The signature must outlive the folder.
  DataFolder(std::string path, const gs_signature& signature);

  const std::string& path() const { return path_; }

  // In the signature's order, with types and sizes checked against it. If a default has a file, all
  // defaults follow, with the type 0 for those that have none.
  std::vector<HostTensor> ReadInputs() const;

  // In the signature's order. An output with no file is an error.
  std::vector<HostTensor> ReadExpectedOutputs() const;

 private:
  // The inputs or the outputs, and the file of each; an empty name where there is none.
  struct Side {
    const char* role;
    std::vector<const gs_port*> ports;
    size_t required = ports.size();  // The rest are inputs with defaults.
    std::vector<std::string> files = std::vector<std::string>(ports.size());
  };

  static Side InputsAndDefaults(const gs_signature& signature);
  std::optional<size_t> PortNamedWithin(const Side& side, const std::string& file) const;
  bool Claim(Side& side, const std::string& file) const;
  void ClaimNestedFiles(Side& side) const;
  void RequireComplete(const Side& side) const;

  std::string path_;
  Side inputs_;
  Side outputs_;
};

}  // namespace gs::model
