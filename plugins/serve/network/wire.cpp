#include "network/wire.hpp"

#include <algorithm>
#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <charconv>

#include "gearshift/cpp/error.hpp"
#include "http/refusal.hpp"

namespace gs::serve {

namespace http = boost::beast::http;

class RequestParser::Beast : public http::basic_parser<true> {
 public:
  explicit Beast(size_t max_body) : max_body_(max_body) {
    header_limit(kMaxHeadBytes);
    body_limit(max_body);
  }

  void Take(std::string& input) {
    const bool is_in_head = !is_header_done();
    Failure failure;
    eager(!is_in_head);
    const size_t used = put(boost::asio::buffer(input), failure);
    input.erase(0, used);
    if (failure == http::error::body_limit) {
      throw Refusal(413, StrCat("a body may have at most ", max_body_, " bytes"));
    }
    // Beast bounds what it is given at once, which is not the whole of a head that trickles in.
    if (is_in_head) head_bytes_ += used;
    const bool wants_more = failure == http::error::need_more;
    if (failure == http::error::header_limit ||
        head_bytes_ + (wants_more ? input.size() : 0) > kMaxHeadBytes) {
      throw Refusal(431, StrCat("the headers may have at most ", kMaxHeadBytes, " bytes"));
    }
    if (failure && !wants_more) throw Refusal(400, "malformed HTTP: " + failure.message());
    if (is_in_head && is_header_done()) CheckHead();
  }

  Request request;
  bool knows_chunks = false;

 private:
  using Failure = boost::beast::error_code;
  using Text = boost::beast::string_view;

  // Where a proxy might read a request otherwise, it is refused.
  void CheckHead() const {
    const auto count = [&](std::string_view name) {
      return std::ranges::count(request.headers, name, &Headers::value_type::first);
    };
    if (count("host") > 1) throw Refusal(400, "malformed HTTP: there are two Host headers");
    if (count("transfer-encoding") > 0 &&
        Lowercase(request.Header("transfer-encoding")) != "chunked") {
      throw Refusal(400, "the only Transfer-Encoding is chunked");
    }
    const std::string encoding = Lowercase(request.Header("content-encoding"));
    if (!encoding.empty() && encoding != "identity") {
      throw Refusal(415, "a body may not be compressed");
    }
  }

  void on_request_impl(http::verb, Text method, Text target, int version, Failure&) override {
    const std::string whole(target);
    const size_t mark = whole.find('?');
    request.method = std::string(method);
    request.path = Unescaped(whole.substr(0, mark));
    if (mark != std::string::npos) request.query = whole.substr(mark + 1);
    knows_chunks = version >= 11;
  }

  void on_field_impl(http::field, Text name, Text value, Failure&) override {
    if (is_header_done()) return;  // A trailer comes after the checks.
    request.headers.emplace_back(Lowercase({name.data(), name.size()}), std::string(value));
  }

  size_t on_body_impl(Text piece, Failure&) override {
    request.body.append(piece.data(), piece.size());
    return piece.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text piece, Failure& failure) override {
    return on_body_impl(piece, failure);
  }

  void on_response_impl(int, Text, int, Failure&) override {}
  void on_header_impl(Failure&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Failure&) override {}
  void on_chunk_header_impl(uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}

  size_t max_body_;
  size_t head_bytes_ = 0;
};

RequestParser::RequestParser(size_t max_body) : beast_(std::make_unique<Beast>(max_body)) {}
RequestParser::~RequestParser() = default;

void RequestParser::Take(std::string& input) { beast_->Take(input); }
bool RequestParser::has_head() const { return beast_->is_header_done(); }
bool RequestParser::is_done() const { return beast_->is_done(); }
bool RequestParser::keeps_alive() const { return beast_->knows_chunks && beast_->keep_alive(); }
bool RequestParser::knows_chunks() const { return beast_->knows_chunks; }
Request& RequestParser::request() { return beast_->request; }

std::string ResponseHead(int status, const Headers& headers) {
  const std::string reason(http::obsolete_reason(http::int_to_status(status)));
  std::string head = StrCat("HTTP/1.1 ", status, ' ', reason, "\r\n");
  for (auto [name, value] : headers) {
    std::erase_if(value, [](char c) { return c == '\r' || c == '\n'; });
    head += StrCat(name, ": ", value, "\r\n");
  }
  return head + "\r\n";
}

void AppendChunk(std::string& bytes, std::string_view piece) {
  std::array<char, 16> size{};
  bytes.append(size.data(), std::to_chars(size.begin(), size.end(), piece.size(), 16).ptr);
  bytes.append("\r\n").append(piece).append("\r\n");
}

}  // namespace gs::serve
