// Shapes of the operators that quantise, dequantise, and multiply by quantised or 16-bit weights.
#include <bit>

#include "gearshift/cpp/quantised_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

constexpr TypeSet kByteCodes{TypeBits({GS_INT8, GS_UINT8}), "int8 or uint8"};
constexpr TypeSet kCodes{kByteCodes.bits | TypeBits({GS_INT16, GS_UINT16}),
                         "an integer of 8 or 16 bits"};
constexpr TypeSet kScales{TypeBits({GS_FLOAT32, GS_FLOAT16, GS_BFLOAT16}),
                          "float32, float16 or bfloat16"};
constexpr TypeSet kOnlyFloat32{TypeBits({GS_FLOAT32}), "float32"};
constexpr TypeSet kOnlyUint8{TypeBits({GS_UINT8}), "uint8"};

// Keeps products of the sizes that attributes give far from overflow.
constexpr int64_t kLargestDeclaredSize = INT32_MAX;

int64_t CountBlocks(int64_t size, int64_t block) {
  return size < 0 ? GS_UNKNOWN_SIZE : size / block + (size % block != 0 ? 1 : 0);
}

bool MayBeOneElement(const gs_shape& shape) { return SizeProduct(shape).known == 1; }

void RequireShapeOf(const char* name, const gs_shape& shape, const gs_shape& wanted) {
  Require(std::ranges::equal(shape, wanted, MayBeEqual), name, " has shape ", shape,
          ", but must be ", wanted);
}

void RequireScalesFit(const gs_shape& x, const gs_shape& scales, int64_t axis, int64_t block) {
  Require(block >= 0, "block_size is ", block, ", but must be at least 0");
  if (scales.rank <= 1 && MayBeOneElement(scales) && (block == 0 || IsStatic(scales))) return;
  gs_shape wanted = x;
  int64_t& size = wanted.sizes[ResolveAxis(axis, x.rank)];
  if (block > 0) size = CountBlocks(size, block);
  RequireShapeOf("the scale", scales, block > 0 ? wanted : MakeShape({size}));
}

// Zero points of nibbles come as bytes.
void RequireZerosFit(Node node, size_t input, gs_type codes, const gs_shape& scales) {
  if (!node.HasInput(input)) return;
  if (IsNibble(codes)) codes = codes == kInt4 ? GS_INT8 : GS_UINT8;
  const gs_shape& zeros = InputLike(node, input, {.type = codes}).shape;
  if (zeros.rank + scales.rank == 1 && MayBeOneElement(zeros) && MayBeOneElement(scales)) return;
  RequireShapeOf("the zero point", zeros, scales);
}

struct QuantizeLinear {
  explicit QuantizeLinear(Node node) : form(node) {
    RequireArity(node, 2, 1);
    if (const int64_t named = node.Int("output_dtype", 0)) type = TypeFromAttribute(named);
    const int64_t precision = node.Int("precision", 0);
    RequireSupport(precision == 0 || precision == GS_FLOAT32, "precision must be float32");
  }

  void Infer(Node node) const {
    const gs_shape& x = TypedInput(node, 0, kNumbers).shape;
    const gs_shape& scales = TypedInput(node, form.scale, kNumbers).shape;
    RequireScalesFit(x, scales, form.axis, form.block);
    const gs_type implied = node.HasInput(form.zero) ? node.input(form.zero).type : GS_UINT8;
    const gs_type codes = type != 0 ? type : implied;
    Require(Contains(kCodes, codes), "the output is ", TypeName(codes), ", but must be ",
            kCodes.name);
    RequireZerosFit(node, form.zero, codes, scales);
    node.SetOutput(0, codes, x);
  }

  Quantisation form;
  gs_type type = 0;
};

struct DynamicQuantizeLinear {
  explicit DynamicQuantizeLinear(Node node) { RequireArity(node, 1, 0, 3); }

  static void Infer(Node node) {
    node.SetOutput(0, GS_UINT8, TypedInput(node, 0, kOnlyFloat32).shape);
    node.SetOutput(1, GS_FLOAT32, {});
    node.SetOutput(2, GS_UINT8, {});
  }
};

struct Dequantize {
  explicit Dequantize(Node node) : form(node) {
    RequireArity(node, form.scale + 1, node.op() == "Dequantize" ? 2 : 1);
    if (const int64_t named = node.Int("output_dtype", 0)) type = TypeFromAttribute(named);
    if (!form.packs_rows) return;
    RequireKnownAttributes(node, {"bits", "block_size", "quantize_axis", "gather_axis"});
    RequireSupport(form.bits == 4 || form.bits == 8, "bits is ", form.bits, ", not 4 or 8");
    RequireSupport(form.block > 0, "block_size is ", form.block, ", but must be at least 1");
  }

  void Infer(Node node) const {
    if (form.packs_rows) TypedInput(node, 0, kOnlyUint8);
    const gs_tensor x = form.Elements(node);
    Require(IsNibble(x.type) || Contains(kCodes, x.type) || x.type == GS_INT32, "input 0 is ",
            TypeName(x.type), ", but must be int32 or ", kCodes.name);
    const gs_tensor& scales = TypedInput(node, form.scale, kScales);
    RequireScalesFit(x.shape, scales.shape, form.axis, form.block);
    gs_shape zeros = scales.shape;
    if (form.bits == 4) {
      RequireSupport(ResolveAxis(form.axis, x.shape.rank) + 1 == zeros.rank,
                     "with two elements in a uint8, quantize_axis must be the last");
      zeros.sizes[zeros.rank - 1] = CountBlocks(zeros.sizes[zeros.rank - 1], 2);
    }
    RequireZerosFit(node, form.zero, x.type, zeros);
    node.SetOutput(0, type != 0 ? type : scales.type,
                   node.HasInput(form.indices) ? Gathered(node, x.shape) : x.shape);
  }

  gs_shape Gathered(Node node, const gs_shape& x) const {
    const size_t axis = ResolveAxis(form.gather_axis, x.rank);
    gs_shape shape = SubShape(x, 0, axis);
    for (const int64_t size : TypedInput(node, form.indices, kIndices).shape) Append(shape, size);
    for (const int64_t size : SubShape(x, axis + 1, x.rank)) Append(shape, size);
    return shape;
  }

  Quantisation form;
  gs_type type = 0;
};

// Checks the bias and the residual.
void SetProductOutput(Node node, const ProductInputs& inputs, gs_type type, const gs_shape& b) {
  gs_shape shape = MatMulShape(node.input(0).shape, b);
  if (node.HasInput(inputs.bias)) {
    RequireShapeOf("the bias", InputLike(node, inputs.bias, {.type = type}).shape,
                   MakeShape({b.rank > 1 ? SizeFromEnd(b, 1) : 1}));
  }
  if (node.HasInput(inputs.residual)) {
    shape = Broadcast(shape, InputLike(node, inputs.residual, {.type = type}).shape);
  }
  node.SetOutput(0, type, shape);
}

struct NarrowLinear {
  explicit NarrowLinear(Node node)
      : inputs(node.op()),
        stored(node),
        transposed(node.Int("transB", 0) != 0),
        block(node.Int("block_size", 0)) {
    RequireArity(node, 2, 4);
    RequireSupport(block % 8 == 0, "block_size is ", block, ", but must be a multiple of 8");
  }

  void Infer(Node node) const {
    TypedInput(node, kLinearX, kOnlyFloat32);
    const gs_tensor weight = stored.Of(node.input(kLinearWeight));
    const gs_shape& shape = weight.shape;
    Require(shape.rank == 2 && SizeProduct(shape).known > 0, "the weight has shape ", shape,
            ", but must be a matrix that is not empty");
    if (IsHalf(weight.type)) {
      RequireArity(node, 2, 2);
    } else {
      Require(IsNibble(weight.type) || Contains(kByteCodes, weight.type), "the weight is ",
              TypeName(weight.type), ", but must have 4 or 8 bits, or be a float of 16");
      const gs_shape& scales = TypedInput(node, inputs.b_scale, kScales).shape;
      RequireScalesFit(shape, scales, transposed == (block > 0) ? 1 : 0, block);
      RequireZerosFit(node, inputs.b_zero, weight.type, scales);
    }
    SetProductOutput(node, inputs, GS_FLOAT32,
                     transposed ? MakeShape({shape.sizes[1], shape.sizes[0]}) : shape);
  }

  ProductInputs inputs;
  StoredElements stored;
  bool transposed;
  int64_t block;
};

struct MatMulNBits {
  explicit MatMulNBits(Node node)
      : inputs(node.op()),
        depth(node.Int("K")),
        columns(node.Int("N")),
        bits(node.Int("bits", 4)),
        block(node.Int("block_size")) {
    if (IsMicrosoft(node)) {
      RequireKnownAttributes(
          node, {"K", "N", "bits", "block_size", "accuracy_level", "weight_prepacked"});
    }
    RequireArity(node, 2, 4);
    RequireSupport(inputs.residual != kNoInput || !node.HasInput(4), "g_idx is not supported");
    RequireSupport(node.Int("weight_prepacked", 0) == 0, "weight_prepacked is not supported");
    RequireSupport(bits == 4 || bits == 8, "bits is ", bits, ", not 4 or 8");
    Require(
        std::min(depth, columns) > 0 && std::max({depth, columns, block}) <= kLargestDeclaredSize,
        "K, N and block_size must lie between 1 and ", kLargestDeclaredSize);
    Require(block >= 16 && std::has_single_bit(static_cast<uint64_t>(block)), "block_size is ",
            block, ", but must be a power of two from 16");
  }

  void Infer(Node node) const {
    const gs_type type = TypedInput(node, 0, kScales).type;
    const int64_t blocks = CountBlocks(depth, block);
    RequireColumns("B", TypedInput(node, inputs.b, kOnlyUint8), blocks * block * bits / 8);
    RequireColumns("scales", TypedInput(node, inputs.b_scale, kScales), blocks);
    if (node.HasInput(inputs.b_zero) && node.input(inputs.b_zero).type == GS_UINT8) {
      RequireColumns("zero_points", node.input(inputs.b_zero), CountBlocks(blocks * bits, 8));
    } else if (node.HasInput(inputs.b_zero)) {
      RequireColumns("zero_points", TypedInput(node, inputs.b_zero, kScales), blocks);
    }
    SetProductOutput(node, inputs, type, MakeShape({depth, columns}));
  }

  // Older files flatten these.
  void RequireColumns(const char* name, const gs_tensor& tensor, int64_t each) const {
    const gs_shape& shape = tensor.shape;
    Require(MayBeEqual(SizeProduct(shape).size(), columns * each) &&
                (shape.rank < 2 || MayBeEqual(shape.sizes[0], columns)),
            name, " has shape ", shape, ", but must hold ", each, " elements for each of ", columns,
            " columns");
  }

  ProductInputs inputs;
  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block;
};

struct IntegerMatMul {
  explicit IntegerMatMul(Node node)
      : inputs(node.op()), quantises_a(node.op() == "DynamicQuantizeMatMul") {
    if (IsMicrosoft(node)) RequireKnownAttributes(node, {});
    size_t last = 0;
    for (const size_t input : {inputs.a_zero, inputs.b_zero, inputs.y_zero, inputs.bias}) {
      if (input != kNoInput) last = std::max(last, input);
    }
    RequireArity(node, 2, last - 1);
  }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, 0, quantises_a ? kOnlyFloat32 : kByteCodes);
    const gs_tensor& b = TypedInput(node, inputs.b, kByteCodes);
    for (const size_t input : {inputs.a_scale, inputs.b_scale, inputs.y_scale}) {
      if (input != kNoInput) TypedInput(node, input, kScales);
    }
    if (node.HasInput(inputs.a_zero)) InputLike(node, inputs.a_zero, a);
    if (node.HasInput(inputs.b_zero)) InputLike(node, inputs.b_zero, b);
    for (const size_t input : {inputs.a_scale, inputs.a_zero, inputs.y_scale, inputs.y_zero}) {
      RequireByColumn(node, input, 1);
    }
    for (const size_t input : {inputs.b_scale, inputs.b_zero}) {
      RequireByColumn(node, input, b.shape.rank > 1 ? SizeFromEnd(b.shape, 1) : 1);
    }
    gs_type type = inputs.b_scale != kNoInput ? node.input(inputs.b_scale).type : GS_INT32;
    if (inputs.y_zero != kNoInput) type = TypedInput(node, inputs.y_zero, kByteCodes).type;
    Require(inputs.residual == kNoInput || b.shape.rank == 2, "the weight must be a matrix");
    SetProductOutput(node, inputs, type, b.shape);
  }

  static void RequireByColumn(Node node, size_t input, int64_t columns) {
    if (!node.HasInput(input)) return;
    const gs_shape& shape = node.input(input).shape;
    RequireSupport(MayBeOneElement(shape) || (MayBeOneElement(SubShape(shape, 0, shape.rank - 1)) &&
                                              MayBeEqual(SizeFromEnd(shape, 1), columns)),
                   "input ", input, " has shape ", shape, ", and only one element",
                   columns == 1 ? "" : ", or one for each column,", " is supported");
  }

  ProductInputs inputs;
  bool quantises_a;
};

}  // namespace

void AddQuantisedOperators(OperatorSet& set) {
  set.AddOperator<QuantizeLinear>("", "QuantizeLinear", {.first_opset = 10});
  set.AddOperator<DynamicQuantizeLinear>("", "DynamicQuantizeLinear", {.first_opset = 11});
  set.AddOperator<Dequantize>("", "DequantizeLinear", {.first_opset = 10});
  set.AddOperator<IntegerMatMul>("", "MatMulInteger", {.first_opset = 10});
  set.AddOperator<IntegerMatMul>("", "QLinearMatMul", {.first_opset = 10});
  set.AddOperator<Dequantize>("com.microsoft", "GatherBlockQuantized");
  set.AddOperator<IntegerMatMul>("com.microsoft", "DynamicQuantizeMatMul");
  set.AddOperator<IntegerMatMul>("com.microsoft", "MatMulIntegerToFloat");
  set.AddOperator<MatMulNBits>("com.microsoft", "MatMulNBits");
  set.AddOperator<Dequantize>("gearshift", "Dequantize");
  set.AddOperator<IntegerMatMul>("gearshift", "IntegerLinear");
  set.AddOperator<MatMulNBits>("gearshift", "NBitsLinear");
  set.AddOperator<NarrowLinear>("gearshift", "NarrowLinear");
}

}  // namespace gs::lowering
