// One built model, which runs on NumPy's memory.
#include "graph.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/signature.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "gearshift/profile.h"
#include "host.hpp"
#include "interruption.hpp"
#include "tensors.hpp"

namespace gs::python {
namespace {

constexpr gs_graph_id kGraph = 0;

// As _native.pyi has them. An open size is its symbol, or None if it has none.
nb::list DescribePorts(std::span<const gs_port* const> ports) {
  nb::list described;
  for (const gs_port* port : ports) {
    const bool has_rank = !PortHas(*port, GS_PORT_ANY_RANK | kPortHoldsItems);
    const gs_shape shape = has_rank ? port->shape : gs_shape{};
    nb::list sizes = SizesOf(shape);
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      if (shape.sizes[axis] >= 0) continue;
      const std::string_view symbol = port->symbols[axis];
      sizes[axis] = symbol.empty() ? nb::object(nb::none()) : Text(symbol);
    }
    const gs_type type = PortHas(*port, kPortHoldsItems) ? port->item_type : port->type;
    described.append(nb::make_tuple(Text(port->name), type, sizes, has_rank,
                                    PortHas(*port, GS_PORT_SEQUENCE),
                                    PortHas(*port, GS_PORT_OPTIONAL)));
  }
  return described;
}

nb::tuple CountedShapes(std::span<const gs_shape> shapes, uint64_t count) {
  nb::list listed;
  for (const gs_shape& shape : shapes) listed.append(nb::tuple(SizesOf(shape)));
  return nb::make_tuple(listed, count);
}

nb::dict DictionaryOf(gs_options entries) {
  nb::dict dictionary;
  for (const gs_option& entry : std::span(entries.items, entries.count)) {
    dictionary[Text(entry.name)] = Text(entry.value);
  }
  return dictionary;
}

// A profile. Its copies keep it alive.
class Tracer {
 public:
  Tracer(const OwnedHost& host, const std::string& path)
      : host_(host.table()),
        profiler_(Host(host_.get()).Acquire<gs_profiler>("profile.profiler", "1", GS_PROFILER_ID)) {
    gs_profile* profile = nullptr;
    Check(profiler_->create(profiler_.self, path.c_str(), {}, nullptr, &profile));
    profile_ = {profile, profiler_->destroy};
  }

  const gs_observer* observer() const { return profiler_->observer(profile_.get()); }

  void Save() const {
    const WithoutGil unlocked;
    std::string summary;
    Check(profiler_->save(profile_.get(), SinkInto(summary)));
  }

 private:
  std::shared_ptr<const gs_host> host_;
  Feature<gs_profiler> profiler_;
  std::shared_ptr<gs_profile> profile_;
};

class Graph {
 public:
  // Opens the model: content, or else the file at path. Beside content, path may be empty.
  Graph(const OwnedHost& host, const std::string& path, std::optional<nb::bytes> content,
        const OptionList& options, std::optional<Tracer> tracer)
      : host_(host.table()),
        content_(std::move(content)),
        tracer_(std::move(tracer)),
        manager_(Host(host_.get())) {
    gs_model_source source{.struct_size = sizeof(source)};
    if (!path.empty()) source.path = path.c_str();
    if (tracer_) source.observer = tracer_->observer();
    if (content_) {
      source.content = content_->data();
      source.content_bytes = content_->size();
    }
    const WithoutGil unlocked;
    manager_.AddGraph(kGraph, source, options);
    signature_ = &manager_.Signature(kGraph);
  }

  void Build() {
    const WithoutGil unlocked;
    manager_.BuildGraph(kGraph);
  }

  nb::list Inputs() const { return DescribePorts({signature_->inputs, signature_->input_count}); }
  nb::list Defaults() const { return DescribePorts(DefaultsOf(*signature_)); }
  nb::list Outputs() const {
    return DescribePorts({signature_->outputs, signature_->output_count});
  }

  nb::tuple Description() const {
    const bool is_told = GS_HAS(gs_signature, signature_, metadata);
    return nb::make_tuple(Text(signature_->name),
                          DictionaryOf(is_told ? signature_->description : gs_options{}),
                          DictionaryOf(is_told ? signature_->metadata : gs_options{}));
  }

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

  // An argument for each input, and perhaps for each default. memory is by output.
  nb::list Run(const nb::list& arguments, const nb::dict& memory, nb::handle run_options) {
    const size_t required = signature_->input_count;
    const std::span defaults = DefaultsOf(*signature_);
    const size_t count = arguments.size();
    Require(count == required || count == required + defaults.size(), "the model takes ", required,
            " inputs");
    std::vector<Input> held(count);
    std::vector<gs_tensor> inputs(count);
    for (size_t i = 0; i < count; ++i) {
      const gs_port& port = i < required ? *signature_->inputs[i] : *defaults[i - required];
      inputs[i] = held[i].Read(arguments[i], port);
    }
    std::vector<Output> outputs(signature_->output_count);
    for (const auto& [output, offered] : memory)
      outputs.at(nb::cast<size_t>(output)).Offer(offered);

    const auto allocate = [](void* context, size_t output, gs_type type, const gs_shape* shape,
                             size_t bytes) noexcept {
      return static_cast<Output*>(context)[output].Allocate(type, *shape, bytes);
    };
    InterruptibleRun(run_options).Call([&](const gs_run_memory& stoppable) {
      manager_.RunGraphIn(kGraph, inputs, stoppable, {outputs.data(), allocate});
    });
    nb::list results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      results.append(outputs[i].Take(*signature_->outputs[i]));
    }
    return results;
  }

  nb::dict Statistics() const {
    const GraphStatistics counts = manager_.Statistics(kGraph);
    nb::list misses;
    for (const auto& miss : counts.misses) misses.append(CountedShapes(miss.shapes, miss.count));
    nb::list added;
    for (const auto& gear : counts.added_gears) added.append(CountedShapes(gear.shapes, gear.hits));
    const gs_executor_statistics& gears = counts.gear_totals;
    const gs_executor_statistics& dynamic = counts.dynamic_totals;
    nb::dict statistics;
    statistics["gear_hits"] = counts.gear_hits;
    statistics["dynamic_runs"] = counts.dynamic_runs;
    statistics["misses"] = misses;
    statistics["added_gears"] = added;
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
  std::optional<nb::bytes> content_;
  std::optional<Tracer> tracer_;
  // It ends before those that it refers to. It is made with the GIL, which keeps a fork away
  // until its plugin is loaded and can see to forks itself.
  GraphManager manager_;
  const gs_signature* signature_ = nullptr;
};

}  // namespace

void BindGraph(nb::module_& module) {
  nb::class_<Tracer>(module, "Tracer")
      .def(nb::init<const OwnedHost&, const std::string&>())
      .def("save", &Tracer::Save);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const OwnedHost&, const std::string&, std::optional<nb::bytes>,
                    const OptionList&, std::optional<Tracer>>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("build", &Graph::Build)
      .def("description", &Graph::Description)
      .def("inputs", &Graph::Inputs)
      .def("defaults", &Graph::Defaults)
      .def("outputs", &Graph::Outputs)
      .def("has_state", &Graph::HasState)
      .def("kv_caches", &Graph::KvCaches)
      .def("run", &Graph::Run, nb::arg(), nb::arg(), nb::arg().none())
      .def("statistics", &Graph::Statistics)
      .def("trim", &Graph::Trim);
}

}  // namespace gs::python
