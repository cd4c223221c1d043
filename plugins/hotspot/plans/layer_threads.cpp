#include "plans/layer_threads.hpp"

#include <mutex>

#include "gearshift/cpp/parallel_for.hpp"
#include "gearshift/cpp/usable_cpus.hpp"
#include "store/progress.hpp"

namespace gs::hotspot {

void PlanLayersInParallel(const Host& host, size_t layers, size_t threads,
                          const std::function<void(size_t)>& plan_layer) {
  std::mutex progress_mutex;
  ProgressLog progress(host, "planning");
  double done = 0;
  OwnedStatus failure(Guard([&] {
    ParallelFor(layers, threads > 0 ? threads : UsableCpus(), [&](size_t layer) {
      plan_layer(layer);
      const std::scoped_lock lock(progress_mutex);
      progress.Report(++done / static_cast<double>(layers));
    });
  }));
  host.ThrowIfCancelled();
  Check(failure.release());
}

}  // namespace gs::hotspot
