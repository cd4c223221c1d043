// `plugins new`: copies a working plugin from sdk/template, and gives it another name.
#pragma once

#include "command/commands.hpp"

namespace gs::framework {

// own_commands are the host's, such as "run" and "plugins list"; a step cannot join their groups.
Command NewPluginCommand(const Host& host, const Strings& own_commands);

}  // namespace gs::framework
