// A checkpoint's tokenizer, for C++. Like draft/tokenizer.h, which has the details, it may change.
//
//   const gs::Tokenizer tokenizer(host, "SmolLM2-135M-Instruct");
//   const std::vector<int32_t> ids = tokenizer.EncodeChat({.messages_json = messages}).ids;
//   gs::Detokenizer stream = tokenizer.StartDecoding();
//   for (const int32_t id : answer) Print(stream.Add(id));
//   Print(stream.Finish());
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/draft/tokenizer.h"

namespace gs {

struct EncodeOptions {
  std::optional<std::string_view> pair = {};
  uint32_t flags = GS_ENCODE_FRAMED;
  size_t max_tokens = 0;
};

struct Chat {
  std::string messages_json;
  std::string tools_json = {};  // Either may be empty.
  std::string extras_json = {};
  bool add_generation_prompt = true;
  int64_t unix_time = 0;
};

struct Encoding {
  std::vector<int32_t> ids;
  std::vector<int32_t> types;
  std::string text;  // Of a chat: what its template rendered.
};

inline gs_id_sink IdsInto(Encoding& encoding) {
  return {&encoding,
          [](void* context, const int32_t* ids, const int32_t* types, size_t count) noexcept {
            static_cast<Encoding*>(context)->ids.assign(ids, ids + count);
            static_cast<Encoding*>(context)->types.assign(types, types + count);
          }};
}

// For one thread at a time. Its tokenizer must outlive it.
class Detokenizer {
 public:
  Detokenizer(const gs_tokenizers* table, gs_detokenizer* owned)
      : table_(table), detokenizer_(owned, table->end_decoding) {}

  // Whole characters, often none.
  std::string Add(int32_t id) { return Decode({&id, 1}, false); }
  std::string Finish(std::span<const int32_t> last_ids = {}) { return Decode(last_ids, true); }

 private:
  std::string Decode(std::span<const int32_t> ids, bool is_last) {
    std::string text;
    Check(table_->decode(detokenizer_.get(), ids.data(), ids.size(), is_last, SinkInto(text)));
    return text;
  }

  const gs_tokenizers* table_;
  std::unique_ptr<gs_detokenizer, void (*)(gs_detokenizer*)> detokenizer_;
};

// Any number of threads may share one. The host must outlive it.
class Tokenizer {
 public:
  Tokenizer(Host host, const std::string& path) {
    const auto reader = host.Acquire<gs_tokenizers>("tokenizer.reader", nullptr, GS_TOKENIZERS_ID);
    table_ = reader.table;
    gs_tokenizer* opened = nullptr;
    Check(table_->open(reader.self, path.c_str(), &opened));
    tokenizer_ = {opened, table_->close};
    info_.struct_size = sizeof(info_);
    Check(table_->describe(opened, &info_));
  }

  int32_t vocabulary_size() const { return info_.vocabulary_size; }
  int32_t bos_id() const { return info_.bos_id; }
  std::span<const int32_t> stop_ids() const { return {info_.stop_ids, info_.stop_count}; }
  bool has_chat_template() const { return info_.has_chat_template != 0; }

  std::string_view TokenBytes(int32_t id) const {
    const gs_token token = table_->token(tokenizer_.get(), id);
    return {token.bytes, token.byte_count};
  }
  bool IsSpecial(int32_t id) const { return table_->token(tokenizer_.get(), id).is_special != 0; }

  Encoding Encode(std::string_view text, const EncodeOptions& options = {}) const {
    gs_encode_request request{};
    request.struct_size = sizeof(request);
    request.text = text.data();
    request.text_bytes = text.size();
    if (options.pair) {
      request.pair = options.pair->empty() ? "" : options.pair->data();
      request.pair_bytes = options.pair->size();
    }
    request.max_tokens = options.max_tokens;
    request.flags = options.flags;
    Encoding encoding;
    Check(table_->encode(tokenizer_.get(), &request, IdsInto(encoding)));
    return encoding;
  }

  Encoding EncodeChat(const Chat& chat) const {
    gs_chat_request request{};
    request.struct_size = sizeof(request);
    request.messages_json = chat.messages_json.c_str();
    request.tools_json = chat.tools_json.empty() ? nullptr : chat.tools_json.c_str();
    request.extras_json = chat.extras_json.empty() ? nullptr : chat.extras_json.c_str();
    request.unix_time = chat.unix_time;
    request.add_generation_prompt = chat.add_generation_prompt;
    Encoding encoding;
    Check(table_->encode_chat(tokenizer_.get(), &request, IdsInto(encoding),
                              SinkInto(encoding.text)));
    return encoding;
  }

  Detokenizer StartDecoding(uint32_t flags = 0) const {
    gs_detokenizer* started = nullptr;
    Check(table_->start_decoding(tokenizer_.get(), flags, &started));
    return {table_, started};
  }

  std::string Decode(std::span<const int32_t> ids, uint32_t flags = 0) const {
    return StartDecoding(flags).Finish(ids);
  }

 private:
  const gs_tokenizers* table_ = nullptr;
  std::shared_ptr<gs_tokenizer> tokenizer_;
  gs_tokenizer_info info_{};
};

}  // namespace gs
