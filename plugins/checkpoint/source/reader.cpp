// The feature checkpoint.reader.
#include "files/gguf.hpp"
#include "files/gguf_names.hpp"
#include "source/features.hpp"
#include "source/locate.hpp"
#include "source/open.hpp"

namespace gs::checkpoint {
namespace {

using MetadataVisit = gs_status* (*)(void* context, const gs_metadata* entry);

gs_status* ResolveModel(void* self, const char* model, uint64_t flags, gs_text_sink out_path) {
  return Guard([&] {
    const bool with_weights = (flags & GS_CHECKPOINT_WITHOUT_WEIGHTS) == 0;
    const auto locate = [&] { return Locate(Host::FromSelf(self), model, with_weights); };
    Write(out_path, WithContext(locate, model));
  });
}

gs_status* DescribeModel(void* self, const char* path, gs_options given, gs_checkpoint_info* out) {
  return Guard([&] {
    const Host host = Host::FromSelf(self);
    const SourceOptions options = ReadSourceOptions(host, given);
    const auto open = [&] { return OpenAsGraph(host, path, OpenPlainFile, options); };
    WriteStruct(WithContext(open, path).info, out);
  });
}

void ShowValue(const std::string& key, const GgufValue& value, MetadataVisit visit, void* context) {
  std::vector<gs_text_view> texts;
  texts.reserve(value.texts.size());
  for (const std::string& text : value.texts) texts.push_back({text.data(), text.size()});
  const gs_metadata entry{.struct_size = sizeof entry,
                          .key = key.c_str(),
                          .count = value.integers.size() + value.numbers.size() + texts.size(),
                          .integers = value.integers.empty() ? nullptr : value.integers.data(),
                          .numbers = value.numbers.empty() ? nullptr : value.numbers.data(),
                          .texts = texts.empty() ? nullptr : texts.data(),
                          .is_array = value.is_array ? 1 : 0};
  Check(visit(context, &entry));
}

gs_status* VisitMetadata(void* /*self*/, const char* path, const char* prefix, MetadataVisit visit,
                         void* context) {
  return Guard([&] {
    const GgufVisitor visitor{[&](std::string_view key, bool) { return key.starts_with(prefix); },
                              [&](const std::string& key, const GgufValue& value) {
                                ShowValue(key, value, visit, context);
                              }};
    const std::string first = GgufShards(path).front();
    WithContext([&] { ReadGguf(OpenPlainFile(first), visitor); }, first);
  });
}

}  // namespace

const gs_checkpoint_reader kCheckpointReader = {.struct_size = sizeof(gs_checkpoint_reader),
                                                .resolve = ResolveModel,
                                                .describe = DescribeModel,
                                                .read_metadata = VisitMetadata};

}  // namespace gs::checkpoint
