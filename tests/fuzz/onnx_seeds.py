"""First inputs of the ONNX target: single nodes, random graphs and small exported models."""

import re

import numpy as np
import onnx
import random_graph
import test_open_ranks
import test_sequences
from graph_writer import GraphWriter
from onnx import helper
from seeds import ROOT

TYPES = {"f": "f4", "d": "f8", "h": "f2", "i": "i8", "n": "i4", "b": "?", "u": "u1", "s": "i1"}
ENDS = {"MIN": -(2**63), "MAX": 2**63 - 1}
OPSET = 23

# In the notation of tests/plugins/lowering/operators/written_node.hpp, whose cases are taken too.
# u is uint8, and s is int8.
NODES = """
Conv f[1,4,5,5] f[4,2,3,3] f[4] group=2 pads:1,1,1,1 strides:2,1 dilations:1,2 kernel_shape:3,3
Conv f[1,2,5] f[2,2,3] auto_pad'SAME_UPPER
ConvTranspose f[1,2,3,3] f[2,2,2,2] strides:2,2 output_padding:1,1 pads:0,1,0,1 group=1
ConvTranspose f[1,2,3] f[2,2,2] output_shape:5 dilations:2
ConvInteger u[1,2,4,4] u[2,2,3,3] u[] u[] pads:1,1,1,1
QLinearConv u[1,2,4,4] f[]=1 u[] s[2,2,3,3] f[2]=1,1 s[2] f[]=1 u[] n[2] strides:1,1
MaxPool*2 f[1,2,5,5] kernel_shape:2,2 strides:2,2 pads:1,0,1,0 ceil_mode=1 storage_order=1
MaxPool f[1,2,5,5] kernel_shape:2,2 dilations:2,1
AveragePool f[1,2,5,5] kernel_shape:3,3 pads:1,1,1,1 count_include_pad=1 strides:1,2
LpPool f[1,2,5] kernel_shape:2 p=3 auto_pad'SAME_LOWER
GlobalAveragePool f[1,2,3,3]
MaxUnpool f[1,1,2] i[1,1,2]=0,3 i[3]=1,1,4 kernel_shape:2 strides:2
Col2Im f[1,4,4] i[2]=3,3 i[2]=2,2 strides:1,1 pads:0,0,0,0 dilations:1,1
Resize f[1,1,3,3] _ f[4]=1,1,2,2 mode'linear antialias=1
Resize f[1,1,3,3] f[4]=0,0,1,1 _ i[2]=4,5 axes:2,3 mode'cubic keep_aspect_ratio_policy'not_larger
Upsample@9 f[1,1,2,2] f[4]=1,1,2,2
GridSample f[1,2,3,3] f[1,2,2,2] align_corners=1 padding_mode'reflection
AffineGrid f[1,2,3] i[4]=1,1,2,2
RoiAlign f[1,1,4,4] f[1,4]=0,0,3,3 i[1]=0 output_height=2 output_width=2 sampling_ratio=2
CenterCropPad f[3,4] i[1]=2 axes:1
BatchNormalization f[1,2,3] f[2] f[2] f[2] f[2]
InstanceNormalization f[1,2,3] f[2] f[2]
GroupNormalization f[1,4,3] f[4] f[4] num_groups=2
LRN f[1,4,2,2] size=3
Pad f[2,3] i[2]=1,-1 f[] i[1]=1 mode'reflect
Pad@2 f[2,3] pads:1,0,1,2
Tile f[2,3] i[2]=2,1
DepthToSpace f[1,8,2,2] blocksize=2 mode'CRD
SpaceToDepth f[1,1,4,4] blocksize=2
ReverseSequence f[3,2] i[2]=1,3 batch_axis=1 time_axis=0
Trilu f[3,3] i[]=1 upper=0
EyeLike f[2,3] k=1 dtype=7
OneHot i[2]=0,1 i[]=3 f[2]=0,1 axis=0
CumSum f[2,3] i[]=1 exclusive=1 reverse=1
TopK*2 f[2,5] i[1]=2 axis=-1 largest=0
ArgMax f[2,3] axis=1 select_last_index=1
NonZero b[2,3]
Compress f[2,3] b[3] axis=1
Unique*4 f[2,3] axis=0 sorted=0
ScatterND f[3,2] i[1,1]=2 f[1,2] reduction'add
ScatterElements f[3,2] i[1,2]=0,2 f[1,2] axis=0
TensorScatter f[1,2,4,2] f[1,2,1,2] i[1]=1 axis=2
Einsum f[2,3,4] f[4,2] equation'...ij,jk->...ik
Dropout*2 f[2] f[]=0 b[]=1 seed=1
LSTM*3 f[3,2,4] f[2,8,4] f[2,8,2] f[2,16] n[2]=1,3 f[2,2,2] f[2,2,2] f[2,6] direction'bidirectional
GRU*2 f[2,3,4] f[1,6,4] f[1,6,2] f[1,12] hidden_size=2 layout=1 linear_before_reset=0
DynamicQuantizeLSTM f[3,1,4] s[1,4,8] s[1,2,8] _ _ _ _ _ f[1] s[1] f[1,8] s[1,8] hidden_size=2
DFT f[2,6,2] i[]=11 i[]=1 inverse=1 onesided=1
STFT f[1,16,1] i[]=3 f[6] i[]=6
HannWindow i[]=5 periodic=0
MelWeightMatrix i[]=3 i[]=16 i[]=8000 f[]=0 f[]=4000
RandomNormal shape:2,3 dtype=10
Multinomial f[2,3] sample_size=4
SoftmaxCrossEntropyLoss*2 f[2,3,2] i[2,2]=0,1,2,1 f[3] ignore_index=1
Cast f[5] to=17 saturate=0
QuantizeLinear f[2,4] f[]=1 output_dtype=22
MatMul d[2,3,4] d[4,2]
FusedMatMul f[3,2,4] f[2,5,4] transBatchA=1 transB=1
QGemm u[2,4] f[]=1 u[] s[3,4] f[3] s[3] n[3] f[]=1 u[] transB=1
QLinearAdd u[2,3] f[]=1 u[] u[3] f[]=1 _ f[]=2 u[]
QLinearConcat f[]=1 u[] u[2,3] f[]=2 u[] u[1,3] f[]=1 u[] axis=0
QAttention*2 u[1,2,4] s[4,12] f[12] f[]=1 f[]=1 n[1,2] u[] s[] num_heads=2
QuantizeLinear f[2,4] f[2,2]=1,1,1,1 s[2,2] axis=1 block_size=2
DequantizeLinear u[2,4] f[4] u[4] axis=1
DynamicQuantizeLinear*3 f[2,3]
MatMulInteger u[2,4] s[4,3] u[] s[3]
QLinearMatMul u[2,4] f[]=1 u[] u[4,3] f[]=1 u[] f[]=1 u[]
DynamicQuantizeMatMul f[2,4] s[4,3] f[3] s[3] f[3]
MatMulIntegerToFloat u[2,4] s[4,3] f[] f[3]
MatMulNBits f[2,32] u[3,2,8] f[6] u[3] K=32 N=3 bits=4 block_size=16 accuracy_level=4
GatherBlockQuantized u[4,8] i[2] f[4,1] bits=4 block_size=16 gather_axis=0 quantize_axis=1
MoE f[3,4] f[3,2] f[2,8,4] f[2,8] f[2,4,8] f[2,4] k=2 normalize_routing_weights=1
QMoE f[3,8] f[3,2] u[2,16,4] f[2,16] _ u[2,8,8] f[2,8] k=1 expert_weight_bits=4
EmbedLayerNormalization*2 n[1,3] n[1,3] f[4,2] f[4,2] f[2,2] f[2] f[2] n[1,3]
"""


def numbers(text):
    return [ENDS.get(word) or int(word) for word in text.split(",") if word]


def domain_and_op(name):
    domain, dot, op = name.rpartition(".")
    if not dot and op in ("Attention", "Linear", "Rotary"):
        return "gearshift", op
    return (domain if dot or onnx.defs.has(op) else "com.microsoft"), op


def operand(g, word, as_weight):
    kind, sizes, elements = re.fullmatch(r"(\w)\[(.*)\](=.*)?", word).groups()
    shape = [int(size) if size.isdigit() else size for size in sizes.split(",") if size]
    if elements and not re.search("[a-z]", elements):
        return np.array(numbers(elements[1:])).astype(TYPES[kind]).reshape(shape)
    if as_weight and all(isinstance(size, int) for size in shape):
        return np.ones(shape, TYPES[kind])
    return g.input(f"x{len(g.graph.input)}", shape, TYPES[kind])


def single_node(line, with_weights):
    head, *words = line.split()
    name, opset, count = re.fullmatch(r"([\w.]+)(?:@(\d+))?(?:\*(\d+))?", head).groups()
    domain, op = domain_and_op(name)
    g = GraphWriter(int(opset or max(OPSET, first_opset(op))))
    inputs, attributes = [], {}
    for word in words:
        if attribute := re.fullmatch(r"(\w+)([=:'])(.*)", word):
            key, mark, text = attribute.groups()
            attributes[key] = {"=": int, ":": numbers, "'": str}[mark](text)
        else:
            inputs.append("" if word == "_" else operand(g, word, with_weights and inputs))
    return serialized(g, g.node(op, inputs, int(count or 1), domain=domain, **attributes))


def first_opset(op):
    return min((s.since_version for s in SCHEMAS if s.name == op), default=0)


SCHEMAS = onnx.defs.get_all_schemas_with_history()


def serialized(g, outputs, functions=()):
    g.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    domains = sorted({node.domain for node in g.graph.node} - {""})
    opsets = [helper.make_opsetid("", g.opset), *(helper.make_opsetid(x, 1) for x in domains)]
    model = helper.make_model(g.graph, ir_version=10, opset_imports=opsets, functions=functions)
    return model.SerializeToString()


def control_flow():
    g = GraphWriter()
    x, flag = g.input("x", ["n", 4]), g.input("flag", [], bool)
    bodies = [g.nested() for _ in range(4)]
    then, otherwise = (b.as_body([(b.Add(x, b.random(4)), "f4")]) for b in bodies[:2])
    chosen = g.If(flag, then_branch=then, else_branch=otherwise)

    b = bodies[2]
    ports = [("i", [], "i8"), ("go", [], "?"), ("sum", ["n", 4], "f4")]
    _, go, total = (b.input(*port) for port in ports)
    body = b.as_body([(b.Identity(go), "?"), (b.Add(total, x), "f4"), (b.Neg(total), "f4")])
    looped = g.node("Loop", [np.int64(2), flag, chosen], 2, body=body)

    b = bodies[3]
    state = b.Add(b.input("state", [4]), b.input("row", [4]))
    body = b.as_body([(state, "f4"), (b.Relu(state), "f4")])
    scanned = g.node("Scan", [g.random(4), x], 2, body=body, num_scan_inputs=1, scan_input_axes=[0])
    return serialized(g, [*looped, *scanned])


def function_and_external_data():
    g = GraphWriter()
    inner = helper.make_node("LeakyRelu", ["a"], ["b"])
    inner.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    function = helper.make_function(
        "own", "F", ["a"], ["b"], [inner], [helper.make_opsetid("", 17)]
    )
    y = g.F(g.MatMul(g.input("x", ["n", 4]), g.random(4, 4)), domain="own", alpha=0.5)
    onnx.external_data_helper.set_external_data(g.graph.initializer[0], "weights.bin", 64, 64)
    g.graph.initializer[0].ClearField("raw_data")
    return serialized(g, [y], [function])


def random_model(seed, steps):
    g = random_graph.RandomGraph(seed)
    for step in steps:
        step(g)
    read = {name for node in g.graph.node for name in node.input}
    return serialized(
        g, [name for node in g.graph.node for name in node.output if name not in read]
    )


def models(_folder):
    cases = (ROOT / "tests/plugins/lowering/operators/cases.hpp").read_text()
    valid = re.sub(r'"\s+"', "", cases.partition("kInvalidCases")[0])
    for line in [*re.findall(r'\{"([^"]+)",', valid), *NODES.strip().splitlines()]:
        yield from {single_node(line, with_weights): None for with_weights in (False, True)}
    for seed in range(2 * len(random_graph.STEPS)):
        yield random_model(seed, [random_graph.STEPS[seed // 2]])
    yield from (control_flow(), function_and_external_data())
    for build in (*test_open_ranks.CASES, *test_sequences.CASES):
        yield build()[0].SerializeToString()
    for family in ("bert-dynamo", "gpt2-dynamo", "llama-dynamo", "resnet-dynamo"):
        yield (ROOT / f"tests/e2e/families/{family}/model.onnx").read_bytes()


def cached_models():
    """Those whose entries the cache target edits."""
    yield control_flow()
    yield test_open_ranks.layers_after_squeeze()[0].SerializeToString()
    yield random_model(1, [random_graph.linear, random_graph.attention, random_graph.view])
    yield random_model(2, [random_graph.rejoin, random_graph.expand, random_graph.ranking])
