// model.inspect: what a model takes and gives, and what it compiles to.
#include <fmt/format.h>

#include <map>

#include "steps/byte_size.hpp"
#include "steps/graph_options.hpp"
#include "steps/report.hpp"
#include "steps/session.hpp"
#include "steps/steps.hpp"

namespace gs::model {
namespace {

Json PortsJson(Ports ports) {
  Json list = Json::array();
  for (const gs_port* port : ports) {
    list.push_back({{"name", port->name},
                    {"type", PortType(*port)},
                    {"shape", std::vector(begin(port->shape), end(port->shape))},
                    {"symbols", std::vector(port->symbols, port->symbols + port->shape.rank)}});
    if (PortHas(*port, GS_PORT_ANY_RANK | kPortHoldsItems)) {
      list.back().update({{"shape", nullptr}, {"symbols", nullptr}});
    }
  }
  return list;
}

// Lowering's description of each graph that exists, by path.
Json GraphsJson(const Session& session) {
  Json graphs = Json::object();
  const auto add = [&](gs_path path) {
    graphs[PathName(path)] = Json::parse(session.Describe(path));
  };
  if (session.info().gear_count > 0) add(GS_PATH_GEAR);
  if (session.info().has_dynamic != 0) add(GS_PATH_DYNAMIC);
  return graphs;
}

std::vector<const Json*> AllEntries(const Json& graphs) {
  std::vector<const Json*> entries;
  for (const Json& graph : graphs) {
    for (const Json& entry : graph.at("entries")) entries.push_back(&entry);
  }
  return entries;
}

std::string PortsSection(const gs_signature& signature) {
  Table table({"port", "name", "type", "shape"});
  const auto add = [&table](const char* role, Ports ports) {
    for (const gs_port* port : ports) {
      table.AddRow({role, port->name, PortType(*port), DeclaredShape(*port)});
    }
  };
  add("input", InputPorts(signature));
  add("default", DefaultsOf(signature));
  add("output", OutputPorts(signature));
  return table.Text();
}

// A column of counts for the model as imported, and one for each entry after folding and fusion.
std::string OperatorsSection(const Json& graphs) {
  std::vector<std::pair<std::string, Json>> columns;
  columns.emplace_back("imported", graphs.front().at("operators").at("imported"));
  for (const Json* entry : AllEntries(graphs)) {
    columns.emplace_back(entry->at("name"), entry->at("operators"));
  }

  std::vector<std::string> headings = {"operator"};
  std::vector<std::string> totals = {"total"};
  std::map<std::string, std::vector<std::string>> rows;
  for (const auto& [heading, counts] : columns) {
    size_t total = 0;
    for (const auto& [name, count] : counts.items()) {
      rows[name].resize(columns.size() + 1, "-");
      rows[name].front() = name;
      rows[name][headings.size()] = count.dump();
      total += count.get<size_t>();
    }
    headings.push_back(">" + heading);
    totals.push_back(StrCat(total));
  }
  Table table(headings);
  for (const auto& [name, row] : rows) table.AddRow(row);
  table.AddRow(totals);
  return table.Text();
}

// Visits Init, each Main and DeInit of every graph, with a title and the list of kernels.
template <typename Visit>
void ForEachLoweredGraph(const Json& graphs, const Visit& visit) {
  for (const auto& item : graphs.items()) {
    const Json& graph = item.value();
    visit(item.key() + " Init", graph.at("init"));
    for (const Json& entry : graph.at("entries")) {
      visit(entry.at("name").template get<std::string>() + " Main", entry.at("main"));
    }
    visit(item.key() + " DeInit", graph.at("deinit"));
  }
}

std::string KernelCountsSection(const Json& graphs) {
  Table table({"lowered graph", ">kernels", "of which"});
  ForEachLoweredGraph(graphs, [&table](const std::string& title, const Json& kernels) {
    std::map<std::string, size_t> counts;
    for (const Json& kernel : kernels) ++counts[kernel.at("kernel")];
    std::string kinds;
    for (const auto& [name, count] : counts)
      kinds += StrCat(kinds.empty() ? "" : ", ", count, ' ', name);
    table.AddRow({title, StrCat(kernels.size()), kinds});
  });
  return table.Text();
}

std::string MemorySection(const Json& graphs) {
  Table table({"entry", "inputs", "outputs", ">static launches", ">workspace", ">without reuse"});
  for (const Json* entry : AllEntries(graphs)) {
    size_t launches = 0;
    size_t workspace = 0;
    size_t tensors = 0;
    for (const Json& model : entry->at("static_models")) {
      launches += model.at("launches").size();
      workspace = std::max(workspace, model.at("workspace_bytes").get<size_t>());
      tensors += model.at("tensor_bytes").get<size_t>();
    }
    table.AddRow({entry->at("name"), ShapesText(entry->at("inputs")),
                  ShapesText(entry->at("outputs")), StrCat(launches), BytesText(workspace),
                  BytesText(tensors)});
  }
  const Json& weights = graphs.front().at("weights");
  return StrCat(table.Text(),
                "Weights, held once for all entries: ", BytesText(weights.at("bytes")),
                " in memory, ", BytesText(weights.at("mapped_bytes")), " mapped from the file.\n");
}

std::string KernelListsSection(const Json& graphs) {
  std::string text;
  ForEachLoweredGraph(graphs, [&text](const std::string& title, const Json& kernels) {
    Table table({">#", "kernel", "node", "reads"});
    for (size_t i = 0; i < kernels.size(); ++i) {
      const auto reads = kernels[i].at("inputs").get<std::vector<size_t>>();
      table.AddRow({StrCat(i), kernels[i].at("kernel"), kernels[i].at("node"),
                    fmt::format("{}", fmt::join(reads, " "))});
    }
    text += StrCat('\n', title, '\n', table.Text());
  });
  for (const Json* entry : AllEntries(graphs)) {
    for (const Json& model : entry->at("static_models")) {
      Table table({"operator", "variant", "node"});
      for (const Json& launch : model.at("launches")) {
        table.AddRow({launch.at("op"), launch.at("variant"), launch.at("node")});
      }
      text += StrCat("\nLaunches of ", model.at("name").get<std::string>(), '\n', table.Text());
    }
  }
  return text;
}

}  // namespace

void Inspect(const StepCall& call) {
  Session session(call.host(), call.Text("model"), GraphOptions(call));
  session.Build();
  const gs_signature& signature = session.signature();
  const Json graphs = GraphsJson(session);
  SetResult(call, {{"name", signature.name},
                   {"inputs", PortsJson(InputPorts(signature))},
                   {"defaults", PortsJson(DefaultsOf(signature))},
                   {"outputs", PortsJson(OutputPorts(signature))},
                   {"graphs", graphs}});
  call.SetSummary(StrCat(PortsSection(signature), '\n', OperatorsSection(graphs), '\n',
                         KernelCountsSection(graphs), '\n', MemorySection(graphs),
                         call.Flag("kernels") ? KernelListsSection(graphs) : ""));
}

}  // namespace gs::model
