#include "plans/layer_threads.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "gearshift/cpp/usable_cpus.hpp"
#include "store/progress.hpp"

namespace gs::hotspot {

void PlanLayersInParallel(const Host& host, size_t layers, size_t threads,
                          const std::function<void(size_t)>& plan_layer) {
  std::mutex progress_mutex;
  ProgressLog progress(host, "planning");
  double done = 0;
  std::vector<std::exception_ptr> errors(layers);
  // Layers are taken in order, so all below a failed one have begun, and they run to their end.
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t layer = next++; layer < layers; layer = next++) {
      try {
        plan_layer(layer);
        const std::scoped_lock lock(progress_mutex);
        progress.Report(++done / static_cast<double>(layers));
      } catch (...) {
        errors[layer] = std::current_exception();
        next = layers;
      }
    }
  };
  {
    std::vector<std::jthread> helpers(std::min(threads > 0 ? threads : UsableCpus(), layers) - 1);
    for (std::jthread& helper : helpers) helper = std::jthread(work);
    work();
  }
  host.ThrowIfCancelled();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace gs::hotspot
