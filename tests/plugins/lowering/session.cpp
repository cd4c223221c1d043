#include "session.hpp"

#include <nlohmann/json.hpp>

#include "interface.hpp"

namespace gs::lowering {

ModelHandle LoweringTest::Open(const std::string& path, std::vector<gs_option> options) {
  options.push_back({"threads", "2"});
  gs_model_source source = source_;
  source.path = path.c_str();
  gs_model* model = nullptr;
  Check(kInterface.open_model(const_cast<gs_host*>(watched_.host().table()), &source,
                              {options.data(), options.size()}, &model));
  return {model, kInterface.close_model};
}

ModelHandle LoweringTest::Open(const testing::ModelBuilder& model, std::vector<gs_option> options) {
  return Open(model.Save(folder_ / "model.onnx"), std::move(options));
}

ProgramHandle LoweringTest::Compile(const ModelHandle& model, const Gears& gears) {
  std::vector<gs_shape> shapes;
  for (const auto& gear : gears) {
    for (const testing::Sizes& sizes : gear) shapes.push_back(MakeShape(sizes));
  }
  const gs_compile_request request{sizeof(request), "test", shapes.data(), gears.size()};
  gs_program* program = nullptr;
  Check(kInterface.compile(model.get(), &request, &program));
  return {program, kInterface.destroy_program};
}

ExecutorHandle LoweringTest::Load(const ProgramHandle& program) {
  gs_executor* executor = nullptr;
  Check(kInterface.load(program.get(), &executor));
  return {executor, kInterface.unload};
}

std::vector<TestTensor> LoweringTest::Infer(const ExecutorHandle& executor,
                                            const std::vector<TestTensor>& inputs, size_t entry) {
  testing::Outputs outputs;
  const std::vector<gs_tensor> views = Views(inputs);
  Check(kInterface.run(executor.get(), entry, views.data(), views.size(), outputs.allocator()));
  return outputs.tensors();
}

gs_executor_statistics LoweringTest::Statistics(const ExecutorHandle& executor) {
  gs_executor_statistics statistics{.struct_size = sizeof(statistics)};
  kInterface.statistics(executor.get(), &statistics);
  return statistics;
}

nlohmann::json LoweringTest::Description(const ProgramHandle& program) {
  std::string text;
  Check(kInterface.describe(program.get(), SinkInto(text)));
  return nlohmann::json::parse(text);
}

size_t LoweringTest::Count(const nlohmann::json& kernels, const std::string& kernel) {
  return std::count_if(kernels.begin(), kernels.end(),
                       [&](const nlohmann::json& each) { return each["kernel"] == kernel; });
}

std::string ErrorOf(gs_code code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

}  // namespace gs::lowering
