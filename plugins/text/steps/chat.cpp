// text.chat: answers each line of standard input, in one conversation.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/steps/openai_forms.hpp"
#include "steps/requests.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"

namespace gs::text {
namespace {

constexpr int kIdleMilliseconds = 100;
constexpr size_t kLongestLine = size_t{8} << 20;

// While it waits, it notices Ctrl-C, and keeps the other ranks from giving this one up.
class InputLines {
 public:
  InputLines(Host host, RankEngine& rank) : host_(host), rank_(rank) {}

  // Nothing at the end.
  std::optional<std::string> Next() {
    while (!has_ended_ && unread_.find('\n') == std::string::npos) Wait();
    if (unread_.empty()) return std::nullopt;
    const size_t length = std::min(unread_.find('\n'), unread_.size());
    std::string line(WithoutUtf8Mark(std::string_view(unread_).substr(0, length)));
    unread_.erase(0, length + 1);
    if (line.ends_with('\r')) line.pop_back();
    return line;
  }

 private:
  void Wait() {
    host_.ThrowIfCancelled();
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, kIdleMilliseconds) <= 0) {
      rank_.Idle();
      return;
    }
    std::array<char, 1 << 14> piece{};
    const ssize_t bytes = read(STDIN_FILENO, piece.data(), piece.size());
    has_ended_ = bytes == 0 || (bytes < 0 && errno != EINTR && errno != EAGAIN);
    if (bytes > 0) unread_.append(piece.data(), bytes);
    Require(unread_.size() <= kLongestLine, "a line may have at most ", kLongestLine, " bytes");
  }

  Host host_;
  RankEngine& rank_;
  std::string unread_;
  bool has_ended_ = false;
};

Json MessageOf(const char* role, const std::string& content) {
  return {{"role", role}, {"content", content}};
}

// The earlier turns are still in the cache, so only the new line is computed.
void AnswerLine(const StepCall& call, RankEngine& rank, const std::string& line, Json& request) {
  Json asked = request;
  asked["messages"].push_back(MessageOf("user", line));
  const auto answer = rank.Submit(asked, Streaming(call));
  rank.StepUntilDone();
  call.Stream("\n");
  answer->ThrowIfFailed();
  if (answer->finish == GS_FINISH_LENGTH) {
    call.host().Log(GS_LOG_WARNING, "the answer was cut off after ", answer->tokens.size(),
                    " tokens, by --max-tokens or by the end of the context");
  }
  asked["messages"].push_back(AssistantMessage(*answer));
  request = std::move(asked);
}

Json Talk(const StepCall& call, RankEngine& rank, const Json& opening) {
  Require(rank.description().at("has_chat_template"),
          "the model has no chat template; `gearshift text generate` completes plain prompts");
  const bool has_person = isatty(STDIN_FILENO) != 0;
  if (has_person) call.Stream("Type a message. /new forgets the conversation; Ctrl-D ends it.\n");
  InputLines lines(call.host(), rank);
  Json request = opening;
  while (true) {
    if (has_person) call.Stream("\n> ");
    const std::optional<std::string> line = lines.Next();
    if (!line) return request.at("messages");
    if (line->find_first_not_of(" \t") == std::string::npos) continue;
    if (*line == "/new") {
      request = opening;
      continue;
    }
    OwnedStatus failure(Guard([&] { AnswerLine(call, rank, *line, request); }));
    if (failure && failure->code == GS_OUT_OF_RANGE && has_person) {
      call.host().Log(GS_LOG_WARNING, failure->message, "; /new starts again");
      continue;
    }
    Check(failure.release());
  }
}

}  // namespace

void Converse(const StepCall& call) {
  Json opening = SamplingKeysOf(call);
  opening["messages"] = Json::array();
  if (call.Has("system")) opening["messages"].push_back(MessageOf("system", call.Text("system")));
  Json messages;
  const auto work = [&](RankEngine& rank) {
    if (rank.rank() == 0) messages = Talk(call, rank, opening);
    rank.GatherRanks({});
  };
  Runner runner(call);
  if (!runner.Run({{"max_sequences", "1"}}, work)) return;
  call.SetJson("messages", JsonText(messages));
  runner.Report("");
}

}  // namespace gs::text
