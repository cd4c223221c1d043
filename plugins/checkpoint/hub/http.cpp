#include "hub/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <thread>

#include "gearshift/cpp/numbers.hpp"

namespace gs::checkpoint {
namespace {

// Its scheme, host and port. Empty if it is no URL.
std::string OriginOf(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  return StrCat(part(CURLUPART_SCHEME), "://", part(CURLUPART_HOST), ':', part(CURLUPART_PORT));
}

void NoteHeaders(CURL* curl, Reply& reply) {
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  for (const char* name : {"content-length", "content-range", "etag", "link", "retry-after",
                           "x-error-code", "x-linked-etag", "x-linked-size", "x-repo-commit"}) {
    curl_header* header = nullptr;
    if (curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
      reply.headers[name] = header->value;
    }
  }
}

struct Transfer {
  static size_t Take(char* bytes, size_t /*one*/, size_t count, void* context) {
    constexpr size_t kLongestErrorPage = size_t{1} << 20;
    Transfer& self = *static_cast<Transfer*>(context);
    self.error.reset(Guard([&] {
      if (self.received == 0) NoteHeaders(self.curl, self.reply);
      self.received += count;
      if (self.reply.is_success()) self.request.receive(self.reply, {bytes, count});
    }));
    const bool is_endless = !self.reply.is_success() && self.received > kLongestErrorPage;
    return self.error || is_endless ? 0 : count;
  }

  CURL* curl;
  const Request& request;
  Reply reply;
  size_t received = 0;
  OwnedStatus error;
};

int IsCancelled(void* host, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  const auto* table = static_cast<const gs_host*>(host);
  return table->is_cancelled(table);
}

bool MayPass(CURLcode code, long status) {
  constexpr std::array kStatuses{408, 429, 500, 502, 503, 504};
  constexpr std::array kCodes{CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE,
                              CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,         CURLE_RECV_ERROR,
                              CURLE_HTTP2,           CURLE_HTTP2_STREAM};
  return std::ranges::count(kStatuses, status) + std::ranges::count(kCodes, code) > 0;
}

}  // namespace

std::string Reply::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpClient::HttpClient(Host host, const HubEnvironment& environment)
    : host_(host), environment_(environment), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) Fail(GS_FAILED, "libcurl does not start");
  Require(OriginOf(environment.endpoint).starts_with("http"),
          "HF_ENDPOINT does not begin with http:// or https://");
}

Reply HttpClient::Send(const Request& request) {
  constexpr int kMaxRedirects = 10;
  const std::string home = OriginOf(environment_.endpoint);
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    if (home.starts_with("https:") && !OriginOf(url).starts_with("https:")) {
      return {.failure = "it leads to an address that is not https"};
    }
    Reply reply = SendOnce(request, url);
    const char* next = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &next);
    if (next == nullptr || !reply.failure.empty()) return reply;
    url = next;
    // What the hub knows of a file is on its redirect to the store that has it.
    if (!request.receive && reply.headers.contains("x-linked-etag")) return reply;
  }
  return {.failure = "it redirects without end"};
}

Reply HttpClient::SendOnce(const Request& request, const std::string& url) {
  CURL* const curl = curl_.get();
  curl_easy_reset(curl);
  const auto set = [curl](CURLoption option, auto value) { curl_easy_setopt(curl, option, value); };
  const auto set_if_given = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  };
  Transfer transfer{.curl = curl, .request = request};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (!environment_.token.empty() && OriginOf(url) == OriginOf(environment_.endpoint)) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + environment_.token).c_str());
  }
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "gearshift");
  set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 512L << 10);
  set(CURLOPT_TIMEOUT, request.limit_seconds);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, environment_.stall_seconds);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_WRITEFUNCTION, Transfer::Take);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, IsCancelled);
  set(CURLOPT_XFERINFODATA, host_.table());
  set_if_given(CURLOPT_CAINFO, environment_.certificate_file);
  set_if_given(CURLOPT_CAPATH, environment_.certificate_folder);
  if (request.first_byte > 0) set(CURLOPT_RANGE, StrCat(request.first_byte, '-').c_str());

  const CURLcode code = curl_easy_perform(curl);
  set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  host_.ThrowIfCancelled();
  Check(transfer.error.release());
  Reply& reply = transfer.reply;
  NoteHeaders(curl, reply);
  if (code != CURLE_OK)
    reply.failure = reason[0] != '\0' ? reason.data() : curl_easy_strerror(code);
  reply.may_pass = MayPass(code, reply.status);
  return reply;
}

bool HttpClient::WaitToRetry(const Reply& reply, int failures) const {
  constexpr int kMaxFailures = 5;
  constexpr unsigned kLongestWaitSeconds = 60;
  const unsigned asked = NumberFromText<unsigned>(reply.Header("retry-after")).value_or(0);
  if (!reply.may_pass || failures >= kMaxFailures || asked > kLongestWaitSeconds) return false;
  Pause(host_, std::chrono::milliseconds(std::max(asked * 1000, 100U << failures)));
  return true;
}

std::string Escaped(std::string_view text, bool is_path) {
  const size_t slash = is_path ? text.find('/') : std::string_view::npos;
  const std::string name(text.substr(0, slash));
  const std::unique_ptr<char, void (*)(void*)> escaped(curl_easy_escape(nullptr, name.c_str(), 0),
                                                       curl_free);
  if (!escaped) throw std::bad_alloc();
  if (slash == std::string_view::npos) return escaped.get();
  return StrCat(escaped.get(), '/', Escaped(text.substr(slash + 1), is_path));
}

void Pause(Host host, std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds kSlice(50);
  for (; time.count() > 0; time -= kSlice) {
    host.ThrowIfCancelled();
    std::this_thread::sleep_for(std::min(time, kSlice));
  }
}

}  // namespace gs::checkpoint
