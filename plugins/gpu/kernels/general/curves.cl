// The activations that several kernels apply. They pass on NaN.

FUNCTION float Relu(float x) { return x < 0 ? 0 : x; }
FUNCTION float Sigmoid(float x) { return 1 / (1 + exp(-x)); }
FUNCTION float Gelu(float x) { return 0.5f * x * (1 + erf(0.70710678f * x)); }

// (1 + tanh(u)) / 2 is sigmoid(2u).
FUNCTION float GeluTanh(float x) { return x * Sigmoid(x * fma(x * x, 0.071354816f, 1.5957691f)); }
