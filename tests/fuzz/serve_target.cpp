// What a client sends the server. An input that opens with a brace is a request for inference, with
// a zero byte between its JSON and its binary tensors. Any other is HTTP.
#include <array>

#include "fuzz/harness.hpp"
#include "gearshift/io/step_output.hpp"
#include "http/access.hpp"
#include "kserve/inference.hpp"
#include "network/wire.hpp"

namespace gs::fuzz {
namespace {

constexpr size_t kMaxBody = 1000;

gs_port Port(const char* name, gs_type type, std::initializer_list<int64_t> sizes) {
  return {.struct_size = sizeof(gs_port), .name = name, .type = type, .shape = MakeShape(sizes)};
}

// The model gives its inputs back.
void Infer(std::string_view input) {
  const std::array ports = {Port("x", GS_FLOAT32, {-1, -1, 2}), Port("ids", GS_INT64, {-1}),
                            Port("half", GS_FLOAT16, {-1}), Port("flag", GS_BOOL, {})};
  const std::array pointers = {ports.data(), &ports[1], &ports[2], &ports[3]};
  const gs_signature signature{.struct_size = sizeof(signature),
                               .inputs = pointers.data(),
                               .input_count = pointers.size(),
                               .outputs = pointers.data(),
                               .output_count = pointers.size()};
  serve::Request request{.body = std::string(input)};
  const size_t length = std::min(input.find('\0'), input.size());
  request.body.erase(length, 1);
  request.headers = {{"inference-header-content-length", StrCat(length)}};

  serve::Inference inference;
  if (!Attempt([&] { inference = ReadInference(request, signature); })) return;
  for (const HostTensor& tensor : inference.inputs) {
    if (tensor.bytes.size() != ByteSize(tensor.view())) Report("an input does not fit its shape");
  }
  const serve::Response response =
      InferenceResponse("m", signature, inference, Views(inference.inputs));
  if (response.headers.empty() && !Json::accept(response.body)) Report("the reply is not JSON");
}

void ReadHttp(std::string_view input) {
  constexpr size_t kPiece = 7;
  serve::RequestParser parser(kMaxBody);
  std::string unread;
  try {
    for (size_t at = 0; at < input.size() && !parser.is_done(); at += kPiece) {
      unread += input.substr(at, kPiece);
      parser.Take(unread);
    }
    const serve::Request& request = parser.request();
    if (request.body.size() > kMaxBody) Report("a body is past its limit");
    request.Query("model");
    const serve::Access access{.key = "key", .origins = {"https://app.example"}};
    access.CheckSite(request);
    access.CheckKey(request);
    if (!request.Header("authorization").ends_with(" key")) Report("a wrong key has passed");
  } catch (const serve::Refusal& refusal) {
    if (refusal.status >= 500) Report(refusal.what());
  }
}

void ReadFromClient(std::string_view input) {
  input.starts_with('{') ? Infer(input) : ReadHttp(input);
}

const Target kServeTarget(ReadFromClient);

}  // namespace
}  // namespace gs::fuzz
