// Makes a tile's loop out of a function of single elements.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels/tile.hpp"

namespace gs::cpu::general {

template <typename Function, typename... Inputs>
void MapElements(const Tile& shared_tile) {
  const Tile tile = shared_tile;  // Unlike the caller's, this one cannot alias the output.
  using Output = std::invoke_result_t<Function, Inputs...>;
  if constexpr (sizeof...(Inputs) == 1) {
    // A lone operand has the output's shape, so its tile is one row.
    const auto* input = tile.Row<Inputs...>(0, 0);
    auto* output = tile.DenseRow<Output>(0);
    for (size_t i = 0; i < tile.columns; ++i) output[i] = Function{}(input[i]);
  } else {
    [&]<size_t... kOperands>(std::index_sequence<kOperands...>) {
      for (size_t row = 0; row < tile.rows; ++row) {
        auto* output = tile.DenseRow<Output>(row);
        for (size_t column = 0; column < tile.columns; ++column) {
          output[column] = Function{}(tile.At<Inputs>(kOperands, row, column)...);
        }
      }
    }(std::index_sequence_for<Inputs...>{});
  }
}

}  // namespace gs::cpu::general
