// Drives lowering through its C table.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "gearshift/lowering.h"
#include "support/model_builder.hpp"
#include "support/temp_dir.hpp"
#include "watched_host.hpp"

namespace gs::lowering {

using TestTensor = testing::Tensor;
using Gears = std::vector<std::vector<testing::Sizes>>;

using ModelHandle = std::shared_ptr<gs_model>;
using ProgramHandle = std::shared_ptr<gs_program>;
using ExecutorHandle = std::shared_ptr<gs_executor>;

class LoweringTest : public ::testing::Test {
 protected:
  explicit LoweringTest(const std::vector<std::string>& plugin_folders = {})
      : watched_(plugin_folders) {}

  ModelHandle Open(const std::string& path, std::vector<gs_option> options = {});
  ModelHandle Open(const testing::ModelBuilder& model, std::vector<gs_option> options = {});
  static ProgramHandle Compile(const ModelHandle& model, const Gears& gears = {});
  static ExecutorHandle Load(const ProgramHandle& program);
  static std::vector<TestTensor> Infer(const ExecutorHandle& executor,
                                       const std::vector<TestTensor>& inputs, size_t entry = 0);
  static gs_executor_statistics Statistics(const ExecutorHandle& executor);
  static nlohmann::json Description(const ProgramHandle& program);

  // How often a kernel appears in one of the description's lists.
  static size_t Count(const nlohmann::json& kernels, const std::string& kernel);

  gs_model_source source_{sizeof(gs_model_source)};  // What Open passes beside the path.
  testing::TempDir folder_;
  WatchedHost watched_;
};

// The message of the error that work throws, which must have this code.
std::string ErrorOf(gs_code code, const std::function<void()>& work);

template <typename... Parts>
auto Mentions(const Parts&... parts) {
  return ::testing::AllOf(::testing::HasSubstr(parts)...);
}

}  // namespace gs::lowering
