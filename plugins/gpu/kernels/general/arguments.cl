// The structs and codes that the general kernels are launched with. The host includes this too.

// Division by a multiplication, for dividends below 2^31.
typedef struct {
  uint size;
  uint magic;
  uint shift;
} Divisor;

// Broadcasts, slices, transposes and reductions are all one walk: over `count` places, while three
// operands follow with strides.
typedef struct {
  Divisor size;
  int strides[3];
} WalkAxis;

typedef struct {
  uint count;
  uint outermost;
  WalkAxis axes[8];  // The innermost comes first.
} Walk;

// clang-format off
enum OperationCode {
  // MapAlike has these.
  kCopy, kAdd, kSub, kMul, kDiv, kMax, kMin, kClip, kNeg, kAbs, kSqrt, kSigmoid, kTanh, kLeakyRelu,
  kHardSwish, kSwish, kGatedSilu, kGelu, kGeluTanh,
  kFirstRareOperation,
  kEqual = kFirstRareOperation, kGreater, kGreaterOrEqual, kLess, kLessOrEqual, kSign, kFmod,
  // For floats alone.
  kPow, kExp, kLog, kErf, kReciprocal, kFloor, kCeil, kRound, kSin, kCos, kTan, kAsin, kAcos, kAtan,
  kSinh, kCosh, kAsinh, kAcosh, kAtanh, kIsNaN, kIsEither, kHardSigmoid, kSoftplus, kSoftsign,
  kMish, kThresholdedRelu, kCelu, kSelu, kShrink,
  // For integers and bool alone.
  kMod, kAnd, kOr, kXor, kNot, kComplement, kShiftLeft, kShiftRight, kWhere
};
// clang-format on

// A function of three operands. A number stands in for the second or third, if that is absent.
typedef struct {
  int code;
  int types[3];
  int result_type;
  float numbers[2];
} Operation;

// Up to four neighbouring parts of each row of a whole, measured in units of `unit_bytes`.
typedef struct {
  uint unit_bytes;
  uint rows;
  uint whole_width;
  uint first;     // Where the parts begin in a row of the whole.
  Divisor width;  // Of these parts together.
  uint ends[4];
} Parts;

// The axes of the data that a tuple of indices names a place on.
typedef struct {
  int type;
  uint count;
  uint sizes[8];
  uint strides[8];
} IndexedAxes;

enum PaddingMode { kPadWithConstant, kPadByReflecting, kPadWithEdge, kPadByWrapping };

typedef struct {
  Divisor size;  // In the output.
  int before;
  int kept;
  int stride;
} PaddingAxis;

typedef struct {
  uint count;
  uint rank;
  int mode;
  uint first;           // The first element of the input that is kept.
  PaddingAxis axes[8];  // The innermost comes first.
} Padding;

// Lines of `length` elements that lie `inner` apart. Each has a team of `lanes` work-items, which
// lie `pitch` apart in their work-group.
typedef struct {
  uint count;
  uint length;
  Divisor inner;
  uint lanes;
  uint pitch;
} Lines;

typedef struct {
  int rank;
  uint sizes[8];
} Extent;

enum LineFunction { kSoftmax, kLogSoftmax, kOverL1Norm, kOverL2Norm };

// finish(join of term(x)). The join is kAdd, kMul, kMax or kMin.
enum ReductionTerm { kItself, kMagnitude, kSquare, kExponential };
enum ReductionFinish { kTotal, kMean, kRoot, kLogarithm };

typedef struct {
  int term;
  int join;
  int finish;
  int result_type;
  uint mean_of;
} Reduction;

// y = last_relu(activation(alpha * a * b + bias) + beta * addend). A step is the distance in memory
// from one row, column or level of depth to the next.
enum { kDepthOfChunk = 128 };

typedef struct {
  uint rows;
  uint columns;
  uint depth;
  uint a_row_step;
  uint a_depth_step;
  uint y_row_step;
  uint addend_row_step;
  uint addend_column_step;
  float alpha;
  float beta;
  uint applies_relu;
  uint applies_last_relu;
} Product;

// A window over images of [batch, three spatial axes, channels].
typedef struct {
  Divisor places;
  Divisor taps;
  int pixels;
  int stride;
  int dilation;
  int pad_before;
  int pad_after;
} SlidingAxis;

typedef struct {
  SlidingAxis axes[3];
  Divisor channels;
  Divisor group_channels;  // That one filter reads.
} Sliding;

enum PoolFunction { kLargestTap, kMeanOfImage, kMeanWithPadding };

// The strides of a tensor that is seen as [batch, heads, rows, columns].
typedef struct {
  uint batch;
  uint head;
  uint row;
  uint column;
  uint sharing;  // How many of the query's heads read each of these.
} HeadSteps;

enum ZeroRows { kNoZeroRows, kZeroIfNan, kZeroIfMasked };

typedef struct {
  uint batches;  // Or packed sequences.
  uint heads;
  uint queries;  // For packed sequences, all their tokens.
  uint keys;
  uint key_size;
  uint value_size;
  float scale;
  float mask_value;
  uint has_bool_mask;
  int zero_rows;
  HeadSteps q, k, v, mask, visible, y;
} Attending;

enum SequencePooling { kMeanRow, kFirstRow, kLastRow, kLargestRow, kSumOverRoot };
