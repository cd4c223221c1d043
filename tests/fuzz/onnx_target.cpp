// An ONNX model, from import through lowering to a run: for any shapes, and on a gear.
#include <deque>

#include "fuzz/lowering.hpp"
#include "fuzz/onnx_mutator.hpp"

namespace gs::fuzz {
namespace {

constexpr size_t kMaxRunTensorBytes = size_t{1} << 20;

class ZeroedTensors {
 public:
  void* Allocate(size_t bytes) {
    if (bytes > kMaxRunTensorBytes) return nullptr;
    return blocks_.emplace_back(bytes).data();
  }

  gs_output_allocator allocator() {
    return {this, [](void* self, size_t, gs_type, const gs_shape*, size_t bytes) {
              return static_cast<ZeroedTensors*>(self)->Allocate(bytes);
            }};
  }

 private:
  std::deque<std::vector<std::byte>> blocks_;
};

void RunOnZeros(const Handle<gs_executor>& executor, const gs_signature& signature,
                std::span<const gs_shape> shapes) {
  ZeroedTensors memory;
  std::vector<gs_tensor> inputs(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const gs_type type = signature.inputs[i]->type;
    if (ByteSize(type, shapes[i]) > kMaxRunTensorBytes) return;
    inputs[i] = MakeTensor(type, shapes[i], memory.Allocate(ByteSize(type, shapes[i])));
  }
  Check(lowering::kInterface.run(executor.get(), 0, inputs.data(), inputs.size(),
                                 memory.allocator()));
}

// The file's IR version, which nothing else reads, chooses the options and the open sizes.
void LowerModel(std::string_view input) {
  const unsigned version = input.size() > 1 ? static_cast<unsigned char>(input[1]) : 0;
  static const std::vector<std::byte> kExternal(4096);
  const gs_file_content file{"weights.bin", kExternal.data(), kExternal.size()};
  const Handle<gs_model> model =
      OpenModel({.struct_size = sizeof(gs_model_source),
                 .content = input.data(),
                 .content_bytes = input.size(),
                 .files = &file,
                 .file_count = 1},
                {{"streams", (version & 16) != 0 ? "2" : "1"},
                 {"kv_cache_in_place", (version & 32) != 0 ? "1" : "0"}});
  const std::vector<gs_shape> shapes = ShapesWith(version % 4, model);
  // A model may loop for as long as it likes.
  const bool ends = input.find("Loop") == input.npos && input.find("Scan") == input.npos;
  for (const std::span<const gs_shape> gear : {{}, std::span(shapes)}) {
    Attempt([&] {
      const Handle<gs_program> program = Compile(model, gear);
      const Handle<gs_executor> executor = Load(program);
      if (ends) RunOnZeros(executor, *lowering::kInterface.signature(model.get()), shapes);
    });
  }
}

const Target kOnnxTarget(LowerModel, MutateModel);

}  // namespace
}  // namespace gs::fuzz
