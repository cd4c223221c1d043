#include "command/result_files.hpp"

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::framework {

ResultFiles::ResultFiles(const Strings& paths, const Feature& command)
    : option_{.name = "json_file", .access = PathAccess::kWrite, .opens_with = {"{}\n"}} {
  for (const StepResult& key : command.results) {
    option_.opens_with.push_back(StrCat("{\n  ", DumpJson(key.name), ':'));
  }
  for (const std::string& path : paths) {
    const auto check = [&] { return CheckValue({.type = OptionType::kPath}, {path}); };
    files_.push_back({&option_, PlainText(WithContext(check, option_.Flag()))});
  }
}

void ResultFiles::Spare(const PathUses& others) {
  OwnedStatus harm(Guard([&] { RequireHarmless(files_, others); }));
  if (harm) is_harmful_ = true;
  Check(harm.release());
}

void ResultFiles::Write(const Json& result) const {
  if (is_harmful_) return;
  for (const PathUse& file : files_) ReplaceFile(file.path, {DumpJson(result, 2), "\n"});
}

}  // namespace gs::framework
