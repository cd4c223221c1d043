// The settings and tensor names of a checkpoint, on their way through each architecture to a graph.
#include "architectures/architectures.hpp"
#include "builder/builder.hpp"
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"

namespace gs::fuzz {
namespace {

void BuildWithEach(std::string_view input) {
  const std::string path = input.starts_with("GGUF") ? WriteFiles({{"a.gguf", input}}) + "/a.gguf"
                                                     : WriteFiles(FilesOf(input));
  const checkpoint::Checkpoint read(path, checkpoint::OpenPlainFile);
  const checkpoint::GraphOptions options;
  for (const gs_offer& offer : arch::Offers()) {
    Attempt([&] {
      checkpoint::Builder builder(read, options);
      Check(static_cast<const gs_architecture*>(offer.table)->build(nullptr, &builder));
      builder.settings.RequireArithmeticRead();
      builder.tensors.RequireAllUsed();
    });
  }
}

const Target kArchitectureTarget(BuildWithEach);

}  // namespace
}  // namespace gs::fuzz
