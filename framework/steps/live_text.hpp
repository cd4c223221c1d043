// Makes a summary fit to be shown while it arrives, in pieces that may end anywhere.
#pragma once

#include <string>
#include <string_view>

namespace gs::framework {

// The results are printable, and join to what the whole text would have given.
class LiveText {
 public:
  // Holds back an unfinished character, since only a whole one can be judged.
  std::string Take(std::string_view piece);

  // What is left to show of the whole text, which starts with the pieces.
  std::string Rest(std::string_view whole) const;

 private:
  std::string held_;
  size_t shown_bytes_ = 0;
};

}  // namespace gs::framework
