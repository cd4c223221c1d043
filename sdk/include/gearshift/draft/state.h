/* State: memory that outlives a run. This interface may still change.
 *
 * A node gearshift.State declares it. The runtime allocates it once for the model, on the backend
 * of the one node that takes it as an input, and it starts as zeros. Every gear, the fallback and
 * all executors share it, so the runs of such a model take turns, in the order in which the graph
 * manager accepted them. It is never folded or copied. */
#ifndef GEARSHIFT_DRAFT_STATE_H
#define GEARSHIFT_DRAFT_STATE_H
#include "gearshift/tensor.h"

enum {
  /* A flag of gs_tensor, set at load and in runs. A kernel may write to an input that has it, and
   * to no other, so an operator that does must require it in infer. Its memory never moves. */
  GS_TENSOR_STATE = 1 << 16
};

#endif
