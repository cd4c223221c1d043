// The tokenizer plugin: draft/tokenizer.h over Tokenizer and Detokenizer.
#include "gearshift/cpp/plugin.hpp"

#include "detokenizer.hpp"
#include "gearshift/io/files.hpp"
#include "readers/readers.hpp"

struct gs_tokenizer : gs::tokenizer::Tokenizer {
  using Tokenizer::Tokenizer;
};

struct gs_detokenizer : gs::tokenizer::Detokenizer {
  using Detokenizer::Detokenizer;
};

namespace gs::tokenizer {
namespace {

GgufKeys KeysOfGguf(Host host, const char* path) {
  const auto reader =
      host.Acquire<gs_checkpoint_reader>("checkpoint.reader", nullptr, GS_CHECKPOINT_READER_ID);
  const auto add = [](void* context, const gs_metadata* entry) {
    return Guard([&] { static_cast<GgufKeys*>(context)->Add(*entry); });
  };
  GgufKeys keys;
  for (const char* prefix : {"tokenizer.", "general.architecture"}) {
    Check(reader->read_metadata(reader.self, path, prefix, add, &keys));
  }
  return keys;
}

gs_status* Open(void* self, const char* path, gs_tokenizer** out) {
  return Guard([&] {
    if (!IsFile(path)) {
      *out = new gs_tokenizer(ReadFolder(WithoutTrailingSlashes(path)));
      return;
    }
    const GgufKeys keys = KeysOfGguf(Host::FromSelf(self), path);
    *out = WithContext([&] { return new gs_tokenizer(ReadGguf(keys)); }, path);
  });
}

gs_status* Describe(const gs_tokenizer* tokenizer, gs_tokenizer_info* out) {
  return Guard([&] {
    WriteStruct(gs_tokenizer_info{.struct_size = sizeof(gs_tokenizer_info),
                                  .stop_ids = tokenizer->stop_ids().data(),
                                  .stop_count = tokenizer->stop_ids().size(),
                                  .vocabulary_size = tokenizer->size(),
                                  .bos_id = tokenizer->bos_id(),
                                  .has_chat_template = tokenizer->chat().empty() ? 0 : 1},
                out);
  });
}

gs_token TokenOf(const gs_tokenizer* tokenizer, int32_t id) {
  const std::string_view bytes = tokenizer->BytesOf(id);
  return {.bytes = bytes.data(),
          .byte_count = bytes.size(),
          .is_special = tokenizer->IsSpecial(id) ? 1 : 0};
}

gs_status* Encode(const gs_tokenizer* tokenizer, const gs_encode_request* given, gs_id_sink sink) {
  return Guard([&] {
    const gs_encode_request request = KnownPart(*given);
    std::optional<std::string_view> pair;
    if (request.pair != nullptr) pair.emplace(request.pair, request.pair_bytes);
    const TypedIds encoded = tokenizer->Encode({request.text, request.text_bytes}, pair,
                                               request.flags, request.max_tokens);
    sink.write(sink.context, encoded.ids.data(), encoded.types.data(), encoded.ids.size());
  });
}

gs_status* EncodeChat(const gs_tokenizer* tokenizer, const gs_chat_request* request,
                      gs_id_sink sink, gs_text_sink text) {
  return Guard([&] {
    const MarkedText rendered = tokenizer->chat().Render(KnownPart(*request));
    const std::vector<int32_t> ids = tokenizer->EncodeChat(rendered);
    const std::vector<int32_t> types(ids.size());
    sink.write(sink.context, ids.data(), types.data(), ids.size());
    if (text.write != nullptr) Write(text, rendered.bytes());
  });
}

gs_status* StartDecoding(const gs_tokenizer* tokenizer, uint32_t flags, gs_detokenizer** out) {
  return Guard([&] { *out = new gs_detokenizer(*tokenizer, flags); });
}

gs_status* Decode(gs_detokenizer* detokenizer, const int32_t* ids, size_t count, int32_t is_last,
                  gs_text_sink text) {
  return Guard([&] { Write(text, detokenizer->Decode({ids, count}, is_last != 0)); });
}

constexpr gs_tokenizers kTokenizersTable = {
    .struct_size = sizeof(gs_tokenizers),
    .open = Open,
    .close = [](gs_tokenizer* tokenizer) { delete tokenizer; },
    .describe = Describe,
    .token = TokenOf,
    .encode = Encode,
    .encode_chat = EncodeChat,
    .start_decoding = StartDecoding,
    .end_decoding = [](gs_detokenizer* detokenizer) { delete detokenizer; },
    .decode = Decode,
};

}  // namespace
}  // namespace gs::tokenizer

GS_PLUGIN({"tokenizer.reader", GS_TOKENIZERS_ID, &gs::tokenizer::kTokenizersTable})
