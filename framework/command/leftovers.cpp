// Leftovers are found through /proc, so that a step need not have announced them.
#include "command/leftovers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

constexpr std::chrono::seconds kTimeForChildren{1};
constexpr std::chrono::milliseconds kLookInterval{10};

// The names in a folder of /proc that are numbers. Without /proc there are none.
std::vector<int> NumbersIn(const char* folder) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    int number = 0;
    if (std::istringstream(entry->path().filename()) >> number) numbers.push_back(number);
  }
  return numbers;
}

// 0 once the process has ended.
pid_t ParentOf(pid_t process) {
  std::string line;
  std::getline(std::ifstream(StrCat("/proc/", process, "/stat")), line, '\0');
  char state = 0;
  pid_t parent = 0;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
  return state == 'Z' ? 0 : parent;
}

std::vector<pid_t> Descendants() {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const pid_t process : NumbersIn("/proc")) children[ParentOf(process)].push_back(process);
  std::vector<pid_t> found = children[getpid()];
  for (size_t i = 0; i < found.size(); ++i) {
    const std::vector<pid_t> more = std::move(children[found[i]]);
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

}  // namespace

void EndChildProcesses() {
  std::vector<pid_t> running = Descendants();
  for (const pid_t process : running) kill(process, SIGTERM);
  const auto limit = std::chrono::steady_clock::now() + kTimeForChildren;
  while (!running.empty() && std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(kLookInterval);
    std::erase_if(running, [](pid_t process) { return ParentOf(process) == 0; });
  }
  for (const pid_t process : running) kill(process, SIGKILL);
}

void RemoveDrafts() {
  for (const int descriptor : NumbersIn("/proc/self/fd")) {
    std::error_code error;
    const auto path = std::filesystem::read_symlink(StrCat("/proc/self/fd/", descriptor), error);
    const std::string number = path.stem().extension();
    const bool is_draft = path.extension() == ".tmp" && number.size() > 1 &&
                          number.find_first_not_of("0123456789", 1) == std::string::npos;
    if (is_draft && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) unlink(path.c_str());
  }
}

}  // namespace gs::framework
