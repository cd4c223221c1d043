#include "gearshift/steps/amounts.hpp"

#include <iomanip>
#include <sstream>

#include "gearshift/cpp/error.hpp"

namespace gs {

std::string Decimals(double number, int digits) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::fixed << std::setprecision(digits) << number;
  return text.str();
}

std::string BytesText(uint64_t bytes) {
  constexpr std::string_view kUnitLetters = "KMGT";
  if (bytes < 1024) return StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t letter = 0;
  for (; amount >= 1024 && letter + 1 < kUnitLetters.size(); ++letter) amount /= 1024;
  return StrCat(Decimals(amount, 1), ' ', kUnitLetters[letter], "iB");
}

}  // namespace gs
