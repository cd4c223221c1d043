// Kernels for the sequences and optionals whose items only a run can tell.
#include "gearshift/ops/sequences/along_axis.hpp"
#include "gearshift/ops/sequences/optional.hpp"
#include "gearshift/ops/sequences/sequence.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

struct PackInputsKernel {
  static void Run(const Launch& launch) {
    auto* out = Data<std::byte>(launch.output(0));
    if (!launch.HasInput(0)) std::memcpy(out, &kNoItem, sizeof(kNoItem));
    for (size_t i = 0; launch.HasInput(i); ++i) out = WriteItem(launch.input(i), out);
  }
};

struct SequenceInsertKernel {
  using enum ops::SequenceInsert::Input;

  explicit SequenceInsertKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    const gs_tensor& sequence = launch.input(kSequence);
    const auto packed = Elements<const std::byte>(sequence);
    size_t cut = packed.size();
    if (launch.HasInput(kPosition)) {
      const int64_t position = ops::IndexAt(launch.input(kPosition), 0);
      cut = ops::ReaderAt(sequence, op.type, position, /*may_be_end=*/true).offset();
    }
    std::byte* out = std::ranges::copy(packed.first(cut), Data<std::byte>(launch.output(0))).out;
    std::ranges::copy(packed.subspan(cut), WriteItem(launch.input(kItem), out));
  }

  ops::SequenceInsert op;
};

struct SequenceAtKernel {
  explicit SequenceAtKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    CopyTensor(Device::From(launch.device()), op.Find(launch).Next(), launch.output(0));
  }

  ops::SequenceAt op;
};

struct SequenceEraseKernel {
  explicit SequenceEraseKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    const auto packed = Elements<const std::byte>(launch.input(0));
    ItemReader reader = op.Find(launch);
    std::byte* out =
        std::ranges::copy(packed.first(reader.offset()), Data<std::byte>(launch.output(0))).out;
    reader.Next();
    std::ranges::copy(packed.subspan(reader.offset()), out);
  }

  ops::SequenceErase op;
};

struct SequenceLengthKernel {
  explicit SequenceLengthKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    *Data<int64_t>(launch.output(0)) =
        static_cast<int64_t>(ops::CountItems(launch.input(0), op.type));
  }

  ops::SequenceLength op;
};

// A tensor as rows that start at an axis. Each of its parts along that axis has a piece of each.
class PartedRows {
 public:
  PartedRows(const gs_tensor& whole, int64_t axis)
      : next_(Data<std::byte>(whole)),
        count_(ElementCount(whole.shape, 0, ResolveAxis(axis, whole.shape.rank))),
        bytes_(count_ > 0 ? ByteSize(whole) / count_ : 0) {}

  // Calls copy(in the whole, offset in the part, bytes) for the pieces of the next part.
  template <typename Copy>
  void NextPart(Device& device, size_t part_bytes, const Copy& copy) {
    if (part_bytes == 0) return;
    const size_t piece = part_bytes / count_;
    ForEachRow(device, count_, piece,
               [&](size_t row) { copy(next_ + row * bytes_, row * piece, piece); });
    next_ += piece;
  }

 private:
  std::byte* next_;
  size_t count_;
  size_t bytes_;
};

struct SplitToSequenceKernel {
  explicit SplitToSequenceKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    const gs_type type = launch.input(0).type;
    PartedRows rows(launch.input(0), op.axis);
    auto* out = Data<std::byte>(launch.output(0));
    op.ForEachRun(launch, [&](int64_t size, int64_t count) {
      const gs_shape shape = op.ItemShape(launch, size);
      for (; count > 0; --count, out += PackedBytes(type, shape)) {
        std::byte* const item = StartItem(type, shape, out);
        rows.NextPart(Device::From(launch.device()), ByteSize(type, shape),
                      [item](const std::byte* piece, size_t offset, size_t bytes) {
                        std::memcpy(item + offset, piece, bytes);
                      });
      }
    });
  }

  ops::SplitToSequence op;
};

struct ConcatFromSequenceKernel {
  explicit ConcatFromSequenceKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    PartedRows rows(launch.output(0), op.axis);
    for (ItemReader reader(launch.input(0), op.type); !reader.at_end();) {
      const gs_tensor item = reader.Next();
      rows.NextPart(Device::From(launch.device()), ByteSize(item),
                    [&item](std::byte* piece, size_t offset, size_t bytes) {
                      std::memcpy(piece, Data<std::byte>(item) + offset, bytes);
                    });
    }
  }

  ops::ConcatFromSequence op;
};

struct OptionalHasElementKernel {
  static void Run(const Launch& launch) {
    *Data<bool>(launch.output(0)) = HasValue(launch.input(0));
  }
};

struct OptionalGetElementKernel {
  explicit OptionalGetElementKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    CopyTensor(Device::From(launch.device()), op.Element(launch), launch.output(0));
  }

  ops::OptionalGetElement op;
};

}  // namespace

void AddSequenceKernels(OperatorSet& set) {
  for (const char* op : {"SequenceEmpty", "SequenceConstruct", "Optional"}) {
    set.AddKernel<PackInputsKernel>("cpu", "", op);
  }
  set.AddKernel<SequenceInsertKernel>("cpu", "", "SequenceInsert");
  set.AddKernel<SequenceAtKernel>("cpu", "", "SequenceAt");
  set.AddKernel<SequenceEraseKernel>("cpu", "", "SequenceErase");
  set.AddKernel<SequenceLengthKernel>("cpu", "", "SequenceLength");
  set.AddKernel<SplitToSequenceKernel>("cpu", "", "SplitToSequence");
  set.AddKernel<ConcatFromSequenceKernel>("cpu", "", "ConcatFromSequence");
  set.AddKernel<OptionalHasElementKernel>("cpu", "", "OptionalHasElement");
  set.AddKernel<OptionalGetElementKernel>("cpu", "", "OptionalGetElement");
}

}  // namespace gs::cpu::general
