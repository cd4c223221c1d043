#include "http/refusal.hpp"

#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/exit_status.hpp"

namespace gs::serve {

Refusal RefusalOf(gs_code code, const std::string& message) {
  if (code == GS_CANCELLED || code == GS_OUT_OF_MEMORY) return {503, message};
  return {ExitStatus(code) == kExitFailed ? 500 : 400, message};
}

Refusal RefusalOfCurrentException() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view tagged = error.what();
    return {400, StrCat("unexpected JSON:", tagged.substr(tagged.find(']') + 1))};
  } catch (...) {
    const OwnedStatus status(StatusOfCurrentException());
    return RefusalOf(status->code, status->message);
  }
}

}  // namespace gs::serve
