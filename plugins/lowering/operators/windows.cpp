#include "gearshift/ops/windows/conv.hpp"
#include "gearshift/ops/windows/pool.hpp"
#include "gearshift/ops/windows/unpool.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddWindowsOperators(OperatorSet& set) {
  using namespace ops;
  Define<Conv>(set, kOnnx, {"Conv", "ConvTranspose"});
  Define<Conv>(set, kMicrosoft, {"FusedConv"});
  Define<Conv>(set, kFused, {"ChannelsLastConv", "ChannelsLastConvTranspose"});
  Define<IntegerConv>(set, kOnnx, {"ConvInteger", "QLinearConv"}, 10);
  Define<IntegerConv>(set, kMicrosoft, {"QLinearConv"});
  Define<IntegerConv>(set, kFused, {"DynamicConv", "ChannelsLastDynamicConv"});
  Define<Pool>(set, kOnnx, {"MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"});
  Define<Pool>(set, kOnnx, {"LpPool", "GlobalLpPool"}, 2);
  Define<Pool>(set, kFused, {"ChannelsLastMaxPool", "ChannelsLastAveragePool"});
  Define<Pool>(set, kMicrosoft, {"NhwcMaxPool"});
  Define<QuantisedPool>(set, kMicrosoft, {"QLinearAveragePool", "QLinearGlobalAveragePool"});
  Define<MaxUnpool>(set, kOnnx, {"MaxUnpool"}, 9);
  Define<Col2Im>(set, kOnnx, {"Col2Im"}, 18);
}

}  // namespace gs::lowering
