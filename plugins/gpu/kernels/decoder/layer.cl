// A product with a tiled matrix, and what follows it: the bias, the activation and the scale.
//
// Every sum has one order, whatever the kernel's geometry. The depth is cut into SLICES, each is
// summed from zero, and their sums are added in order.
#include "decoder/tiling.cl"

#define SLICES 8

enum { NO_ACTIVATION, RELU, GELU, GELU_TANH, SILU, TANH, SWIGLU, SWIGLU_LIMITED_AFTER };

typedef struct {
  uint rows;
  uint depth;
  uint tile_bytes;
  uint is_gated;
  uint biases_alternate;  // Otherwise the gate's come first.
  uint activation;
  float scale;
  float alpha;  // These three are of SWIGLU.
  float beta;
  float limit;
} Layer;

FUNCTION uint StepsOf(Layer layer) { return (layer.depth + STEP_DEPTH - 1) / STEP_DEPTH; }
FUNCTION uint SliceSteps(Layer layer) { return (StepsOf(layer) + SLICES - 1) / SLICES; }
FUNCTION uint ColumnsOf(Layer layer) { return layer.rows >> layer.is_gated; }

// NaN stays NaN in all of these.
FUNCTION float AtMost(float x, float limit) { return x > limit ? limit : x; }
FUNCTION float Swish(float alpha, float x) { return x / (1 + exp(-alpha * x)); }

FUNCTION float Activated(Layer layer, float x) {
  switch (layer.activation) {
    case NO_ACTIVATION: return x;
    case RELU: return x < 0 ? 0 : x;
    case GELU: return 0.5f * x * (1 + erf(x * 0.70710678f));
    case GELU_TANH: return Swish(1.5957691f * fma(0.044715f * x, x, 1.0f), x);
    case SILU: return Swish(1, x);
    case TANH: return tanh(x);
    case SWIGLU: return Swish(layer.alpha, AtMost(x, layer.limit));
    default: return AtMost(Swish(layer.alpha, x), layer.limit);
  }
}

// `partner` is the sum of the gate's partner, if the layer is gated.
FUNCTION float Finished(Layer layer, GLOBAL const float* bias, uint column, float sum,
                        float partner) {
  if (bias) bias += column << layer.biases_alternate;
  const float result = Activated(layer, bias ? sum + *bias : sum);
  if (!layer.is_gated) return layer.scale * result;
  if (bias) partner += bias[layer.biases_alternate ? 1 : layer.rows / 2];
  if (layer.activation >= SWIGLU)
    partner = layer.beta - AtMost(-AtMost(partner, layer.limit), layer.limit);
  return layer.scale * (result * partner);
}
