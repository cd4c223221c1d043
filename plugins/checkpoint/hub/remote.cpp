#include "hub/remote.hpp"

#include <nlohmann/json.hpp>

#include "files/json_file.hpp"
#include "hub/hub_id.hpp"
#include "hub/partial_blob.hpp"
#include "hub/progress_bar.hpp"

namespace gs::checkpoint {
namespace {

// From a header like: <https://...>; rel="next"
std::string NextPage(const std::string& links) {
  const size_t mark = links.find("rel=\"next\"");
  const size_t open = mark == std::string::npos ? mark : links.rfind('<', mark);
  if (open == std::string::npos) return "";
  return links.substr(open + 1, links.find('>', open) - open - 1);
}

}  // namespace

Remote::Remote(Host host, const HubEnvironment& environment, std::string repository,
               bool is_in_a_hurry)
    : host_(host),
      environment_(environment),
      repository_(std::move(repository)),
      is_in_a_hurry_(is_in_a_hurry),
      http_(host, environment) {}

std::string Remote::CommitOf(const std::string& revision) {
  std::string body;
  Get(ApiUrl("/revision/" + Escaped(revision, false)), body);
  const Json answer = WithContext([&] { return ParseSortedJson(body); }, "the hub's answer");
  const Json& commit = MemberOf(answer, "sha");
  if (!commit.is_string() || !IsCommit(commit.get<std::string>())) {
    Fail(GS_IO_ERROR, "the hub's answer names no commit");
  }
  return commit.get<std::string>();
}

Listing Remote::List(const std::string& commit) {
  constexpr int kMaxPages = 200;
  Listing listing;
  std::string url = ApiUrl(StrCat("/tree/", commit, "?recursive=true&expand=false"));
  for (int page = 0; !url.empty(); ++page) {
    RequireSupport(page < kMaxPages, "its list of files has more than ", kMaxPages, " pages");
    std::string body;
    url = NextPage(Get(url, body).Header("link"));
    if (url.starts_with('/')) url.insert(0, environment_.endpoint);
    WithContext([&] { AddPage(body, listing); }, "the hub's list of files");
  }
  return listing;
}

std::string Remote::Fetch(const std::string& commit, const std::string& name, size_t size,
                          const RepositoryCache& cache) {
  const std::string url = StrCat(environment_.endpoint, '/', repository_, "/resolve/", commit, '/',
                                 Escaped(name, true));
  std::string hash = HashOf(url, commit, size);
  if (HasSize(cache.Blob(hash), size)) return hash;
  const auto lock = cache.LockBlob(host_, hash);
  if (!HasSize(cache.Blob(hash), size)) Download(url, name, cache.Blob(hash), size);
  return hash;
}

Reply Remote::Get(const std::string& url, std::string& body) {
  constexpr size_t kMaxBytes = size_t{32} << 20;
  const auto receive = [&](const Reply&, std::string_view piece) {
    body += piece;
    RequireSupport(body.size() <= kMaxBytes, "the hub's answer has more than ", kMaxBytes,
                   " bytes");
  };
  for (int failures = 1;; ++failures) {
    body.clear();
    Reply reply =
        http_.Send({.url = url, .receive = receive, .limit_seconds = is_in_a_hurry_ ? 5 : 600});
    if (reply.is_success()) return reply;
    if (is_in_a_hurry_ || !http_.WaitToRetry(reply, failures)) Explain(reply);
  }
}

std::string Remote::HashOf(const std::string& url, const std::string& commit, size_t size) {
  Reply reply;
  for (int failures = 1;; ++failures) {
    reply = http_.Send({.url = url});
    if (reply.failure.empty() && reply.status < 400) break;
    if (!http_.WaitToRetry(reply, failures)) Explain(reply);
  }
  const auto agrees = [&](const char* header, const std::string& expected) {
    if (reply.Header(header).empty() || reply.Header(header) == expected) return;
    Fail(GS_IO_ERROR, "the hub gives ", header, " as ", reply.Header(header), ", not ", expected);
  };
  agrees("x-repo-commit", commit);
  agrees("x-linked-size", StrCat(size));
  std::string hash =
      reply.Header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (hash.starts_with("W/")) hash.erase(0, 2);
  std::erase(hash, '"');
  if (!IsHash(hash, 40) && !IsHash(hash, 64)) Fail(GS_IO_ERROR, "its ETag '", hash, "' is no hash");
  return hash;
}

void Remote::Download(const std::string& url, const std::string& name, const std::string& blob,
                      size_t size) {
  PartialBlob part(blob, size);
  const bool is_resumed = part.written() > 0;
  ProgressBar bar(host_, name, part.written(), size);
  // Only failures that bring it no further count.
  size_t furthest = part.written();
  for (int failures = 1; part.written() < size; ++failures) {
    bool is_first_piece = true;
    const auto receive = [&](const Reply& so_far, std::string_view piece) {
      // A server that knows no ranges sends it all.
      if (std::exchange(is_first_piece, false) && so_far.status != 206) part.StartAgain();
      part.Append(piece);
      bar.Show(part.written());
    };
    Reply reply = http_.Send({.url = url, .receive = receive, .first_byte = part.written()});
    if (part.written() == size) break;
    if (reply.is_success()) {
      reply = {.failure = StrCat("it ends after ", part.written(), " of ", size, " bytes"),
               .may_pass = true};
    }
    if (part.written() > furthest) failures = 0;
    furthest = std::max(furthest, part.written());
    if (!http_.WaitToRetry(reply, failures)) Explain(reply);
  }
  if (part.Finish()) return;
  if (!is_resumed) Fail(GS_IO_ERROR, "what arrived does not have the hash that the hub gives");
  Download(url, name, blob, size);  // The earlier part may be what was damaged.
}

std::string Remote::ApiUrl(const std::string& rest) const {
  return StrCat(environment_.endpoint, "/api/models/", repository_, rest);
}

void Remote::Explain(const Reply& reply) const {
  const std::string code = reply.Header("x-error-code");
  const char* const token = environment_.token.empty() ? "set HF_TOKEN to a token that may read it"
                                                       : "use a token that may read it";
  if (code == "GatedRepo") {
    Fail(GS_FAILED_PRECONDITION, "it is gated: accept its terms on its page of the hub, and ",
         token);
  }
  if (code == "RevisionNotFound") Fail(GS_NOT_FOUND, "the hub has no such revision");
  if (code == "EntryNotFound") Fail(GS_NOT_FOUND, "the hub has no such file");
  if (reply.status == 401 || reply.status == 403 || reply.status == 404) {
    Fail(GS_NOT_FOUND, "it is not on this machine, and the hub does not give it (HTTP ",
         reply.status, "); check its spelling, or if it is private, ", token);
  }
  if (!reply.failure.empty()) Fail(GS_IO_ERROR, "the download fails: ", reply.failure);
  Fail(GS_IO_ERROR, "the hub answers with HTTP ", reply.status);
}

}  // namespace gs::checkpoint
