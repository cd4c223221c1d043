// A product with a tiled matrix, and what follows it: the bias, the activation and the scale.
//
// Every sum has one order, whatever the kernel's geometry. The depth is cut into SLICES, each is
// summed from zero, and their sums are added in order.
#include "decoder/tiling.cl"

#define SLICES 8

enum { NO_ACTIVATION, RELU, GELU, GELU_TANH, SILU, TANH, SWIGLU };

typedef struct {
  uint rows;
  uint depth;
  uint tile_bytes;
  uint is_gated;
  uint activation;
  float scale;
  float alpha;  // These three are of SWIGLU.
  float beta;
  float limit;
} Layer;

FUNCTION uint StepsOf(Layer layer) { return (layer.depth + STEP_DEPTH - 1) / STEP_DEPTH; }
FUNCTION uint SliceSteps(Layer layer) { return (StepsOf(layer) + SLICES - 1) / SLICES; }
FUNCTION uint ColumnsOf(Layer layer) { return layer.rows >> layer.is_gated; }

// NaN stays NaN in each.
FUNCTION float Activated(Layer layer, float x) {
  switch (layer.activation) {
    case NO_ACTIVATION: return x;
    case RELU: return x < 0 ? 0 : x;
    case GELU: return 0.5f * x * (1 + erf(x * 0.70710678f));
    case GELU_TANH: return x / (1 + exp(-1.5957691f * x * fma(0.044715f * x, x, 1.0f)));
    case SILU: return x / (1 + exp(-x));
    case TANH: return tanh(x);
    default:
      x = x > layer.limit ? layer.limit : x;
      return x / (1 + exp(-layer.alpha * x));
  }
}

// `partner` is the sum of the gate's partner, if the layer is gated.
FUNCTION float Finished(Layer layer, GLOBAL const float* bias, uint column, float sum, float partner) {
  const float result = Activated(layer, bias ? sum + bias[column] : sum);
  if (!layer.is_gated) return layer.scale * result;
  if (bias) partner += bias[layer.rows / 2 + column];
  if (layer.activation == SWIGLU) {
    partner = (fabs(partner) > layer.limit ? copysign(layer.limit, partner) : partner) + layer.beta;
  }
  return layer.scale * (result * partner);
}
