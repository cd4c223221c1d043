// One built model, which runs on NumPy's memory.
#include "graph.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <new>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "host.hpp"
#include "interruption.hpp"

namespace gs::python {
namespace {

constexpr gs_graph_id kGraph = 0;
constexpr std::align_val_t kAlignment{64};

// Keeps the memory of a contiguous array where it is, for as long as a run needs it.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { PyBuffer_Release(&view); }

  void Pin(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ND | flags) != 0) throw nb::python_error();
  }

  Py_buffer view{};
};

void FreeBlock(void* block) noexcept { ::operator delete(block, kAlignment); }

// NumPy has no bfloat16 of its own, so that leaves as uint16.
nb::dlpack::dtype DtypeOf(gs_type type) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;
  if (type == GS_BOOL) code = Code::Bool;
  if (type == GS_FLOAT16 || type == GS_FLOAT32 || type == GS_FLOAT64) code = Code::Float;
  if (type == GS_INT8 || type == GS_INT16 || type == GS_INT32 || type == GS_INT64) code = Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ElementBytes(type)), 1};
}

// Where the kernels write one output: the caller's buffer if it is large enough, or else a block
// that the resulting array then owns.
class Output {
 public:
  void Offer(nb::handle buffer) { offered_.Pin(buffer, PyBUF_WRITABLE); }

  // Needs no GIL.
  void* Allocate(gs_type type, const gs_shape& shape, size_t bytes) noexcept {
    type_ = type;
    shape_ = shape;
    if (offered_.view.obj != nullptr && std::cmp_less_equal(bytes, offered_.view.len)) {
      return offered_.view.buf;
    }
    block_.reset(::operator new(bytes, kAlignment, std::nothrow));
    return block_.get();
  }

  nb::object TakeArray() {
    void* data = offered_.view.buf;
    nb::object owner = nb::borrow(offered_.view.obj);
    if (block_) {
      owner = nb::capsule(block_.get(), FreeBlock);
      data = block_.release();
    }
    if (!owner.is_valid()) Fail(GS_INTERNAL, "the run left an output unwritten");
    std::array<size_t, GS_MAX_RANK> sizes{};
    std::copy_n(shape_.sizes, shape_.rank, sizes.begin());
    return nb::ndarray<nb::numpy>(data, shape_.rank, sizes.data(), owner, nullptr, DtypeOf(type_))
        .cast();
  }

 private:
  Pinned offered_;
  std::unique_ptr<void, void (*)(void*)> block_{nullptr, FreeBlock};
  gs_type type_ = 0;
  gs_shape shape_{};
};

gs_tensor TensorOver(const Py_buffer& view, const gs_port& port) {
  const size_t element_bytes = ElementBytes(port.type);
  Require(std::cmp_equal(view.itemsize, element_bytes), "input '", port.name, "' must be ",
          TypeName(port.type));
  const gs_shape shape = MakeShape(std::span(view.shape, static_cast<size_t>(view.ndim)));
  return MakeTensor(port.type, shape, view.buf);
}

nb::list SizesOf(const gs_shape& shape) {
  nb::list sizes;
  for (const int64_t size : shape) sizes.append(size);
  return sizes;
}

// (name, type, shape) for each. An open size is its symbol, or None if it has none.
nb::list DescribePorts(const gs_port* const* ports, size_t count) {
  nb::list described;
  for (const gs_port* port : std::span(ports, count)) {
    nb::list sizes = SizesOf(port->shape);
    for (size_t axis = 0; axis < port->shape.rank; ++axis) {
      if (port->shape.sizes[axis] >= 0) continue;
      const std::string_view symbol = port->symbols[axis];
      sizes[axis] = symbol.empty() ? nb::object(nb::none()) : Text(symbol);
    }
    described.append(nb::make_tuple(Text(port->name), TypeName(port->type), sizes));
  }
  return described;
}

class Graph {
 public:
  // The model is the file at path or, if that is empty, content.
  Graph(const OwnedHost& host, const std::string& path, nb::bytes content,
        const OptionList& options)
      : host_(host.table()), content_(std::move(content)), manager_(Host(host_.get())) {
    gs_model_source source{.struct_size = sizeof(source)};
    if (path.empty()) {
      source.content = content_.data();
      source.content_bytes = content_.size();
    } else {
      source.path = path.c_str();
    }
    const WithoutGil unlocked;
    manager_.AddGraph(kGraph, source, options);
    manager_.BuildGraph(kGraph);
    signature_ = &manager_.Signature(kGraph);
  }

  nb::list Inputs() const { return DescribePorts(signature_->inputs, signature_->input_count); }
  nb::list Outputs() const { return DescribePorts(signature_->outputs, signature_->output_count); }

  bool HasState() const {
    const gs_graph_info& info = manager_.Info(kGraph);
    return GS_HAS(gs_graph_info, &info, state_count) && info.state_count > 0;
  }

  nb::list KvCaches() const {
    nb::list pairs;
    for (const gs_kv_cache& pair : std::span(signature_->kv_caches, signature_->kv_cache_count)) {
      pairs.append(nb::make_tuple(pair.input, pair.output));
    }
    return pairs;
  }

  // The arrays are contiguous, aligned and of the model's types. buffers is by output.
  nb::list Run(const nb::list& arrays, const nb::dict& buffers, nb::handle run_options) {
    const size_t count = signature_->input_count;
    Require(arrays.size() == count, "the model takes ", count, " inputs");
    std::vector<Pinned> pinned(count);
    std::vector<gs_tensor> inputs(count);
    for (size_t i = 0; i < count; ++i) {
      pinned[i].Pin(arrays[i], 0);
      inputs[i] = TensorOver(pinned[i].view, *signature_->inputs[i]);
    }
    std::vector<Output> outputs(signature_->output_count);
    for (const auto& [output, buffer] : buffers) outputs.at(nb::cast<size_t>(output)).Offer(buffer);

    const auto allocate = [](void* context, size_t output, gs_type type, const gs_shape* shape,
                             size_t bytes) noexcept {
      return static_cast<Output*>(context)[output].Allocate(type, *shape, bytes);
    };
    InterruptibleRun(run_options).Call([&](const gs_run_memory& stoppable) {
      manager_.RunGraphIn(kGraph, inputs, stoppable, {outputs.data(), allocate});
    });
    nb::list results;
    for (Output& output : outputs) results.append(output.TakeArray());
    return results;
  }

  nb::dict Statistics() const {
    const GraphStatistics counts = manager_.Statistics(kGraph);
    nb::list misses;
    for (const GraphStatistics::Miss& miss : counts.misses) {
      nb::list shapes;
      for (const gs_shape& shape : miss.shapes) shapes.append(nb::tuple(SizesOf(shape)));
      misses.append(nb::make_tuple(shapes, miss.count));
    }
    const gs_executor_statistics& gears = counts.gear_totals;
    const gs_executor_statistics& dynamic = counts.dynamic_totals;
    nb::dict statistics;
    statistics["gear_hits"] = counts.gear_hits;
    statistics["dynamic_runs"] = counts.dynamic_runs;
    statistics["misses"] = misses;
    statistics["unlisted_misses"] = counts.unlisted_misses;
    statistics["cache"] = CacheOutcomeName(manager_.CacheOutcome(kGraph));
    statistics["weight_bytes"] = std::max(gears.weight_bytes, dynamic.weight_bytes);
    statistics["peak_bytes"] = gears.peak_bytes + dynamic.peak_bytes;
    statistics["cached_bytes"] = gears.cached_bytes + dynamic.cached_bytes;
    return statistics;
  }

  void Trim() {
    const WithoutGil unlocked;
    manager_.Trim(kGraph);
  }

 private:
  std::shared_ptr<const gs_host> host_;
  nb::bytes content_;
  // It ends before the two that it refers to. It is made with the GIL, which keeps a fork away
  // until its plugin is loaded and can see to forks itself.
  GraphManager manager_;
  const gs_signature* signature_ = nullptr;
};

}  // namespace

void BindGraph(nb::module_& module) {
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const OwnedHost&, const std::string&, nb::bytes, const OptionList&>())
      .def("inputs", &Graph::Inputs)
      .def("outputs", &Graph::Outputs)
      .def("has_state", &Graph::HasState)
      .def("kv_caches", &Graph::KvCaches)
      .def("run", &Graph::Run, nb::arg(), nb::arg(), nb::arg().none())
      .def("statistics", &Graph::Statistics)
      .def("trim", &Graph::Trim);
}

}  // namespace gs::python
