// Numbers as a stack of matrices, however a file holds them.
#pragma once

#include <functional>
#include <span>

namespace gs::hotspot {

// What servers put among the ids of chosen experts where a token chose none.
inline constexpr double kNoExpert = -1;

using MatrixVisitor = std::function<void(std::span<const double>)>;

// Windows of [layers, experts] that can be gone through more than once.
struct ExpertWindows {
  size_t count = 0;
  size_t layers = 0;
  size_t experts = 0;
  std::function<void(const MatrixVisitor&)> for_each;
  bool has_window_axis = false;

  // Borrows matrices that lie end to end.
  static ExpertWindows Of(std::span<const double> matrices, size_t layers, size_t experts) {
    const size_t cells = layers * experts;
    return {matrices.size() / cells, layers, experts, [=](const MatrixVisitor& visit) {
              for (size_t at = 0; at < matrices.size(); at += cells) {
                visit(matrices.subspan(at, cells));
              }
            }};
  }
};

}  // namespace gs::hotspot
