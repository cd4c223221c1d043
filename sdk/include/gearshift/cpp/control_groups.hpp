// The control groups whose limits hold for this process.
#pragma once

#include <fstream>
#include <string>

namespace gs {

// Calls visit with the folder of this process's group, and with each of its ancestors'. It reads
// versions 1 and 2, from the /proc and /sys that are under root.
template <typename Visit>
void VisitControlGroups(const std::string& root, const std::string& controller,
                        const Visit& visit) {
  std::ifstream groups(root + "/proc/self/cgroup");
  const std::string listed = "," + controller + ",";
  const std::string own_folder = "/" + controller;
  std::string id;
  std::string controllers;  // Empty in version 2.
  std::string group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos)
      continue;
    const std::string mount = root + "/sys/fs/cgroup" + (controllers.empty() ? "" : own_folder);
    // The walk ends at the mount itself, which is where a container sees its own group.
    for (size_t length = group.size(); length != std::string::npos; length = group.rfind('/')) {
      group.resize(length);
      visit(mount + group);
    }
  }
}

}  // namespace gs
