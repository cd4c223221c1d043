/* Communication among the ranks of a job. The feature is distributed.collectives.
 *
 * The ranks are the processes that one mpirun started; a process started without it is a job of one
 * rank. Every rank makes the calls tagged [collective], in the same order; each is also [serial].
 * Over RMA, calls on different communicators must not overlap either.
 *
 * No wait outlasts the deadline: the call returns DEADLINE_EXCEEDED and names the silent rank. If
 * the wait is inside MPI, from where no call can return, that message is printed and the job ends.
 * After a collective call has failed, the communicator is good only for close, abandon and abort,
 * and the job ends with a non-zero status when this process does. */
#ifndef GEARSHIFT_COLLECTIVES_H
#define GEARSHIFT_COLLECTIVES_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_COLLECTIVES_ID "gearshift.collectives/1"
typedef struct gs_communicator gs_communicator; /* Opaque; defined by the plugin. */

typedef struct gs_bytes {
  const void* data; /* Aligned for any scalar type. */
  size_t size;
} gs_bytes;

typedef int32_t gs_reduce_type;
enum { GS_REDUCE_FLOAT32 = 0, GS_REDUCE_FLOAT64 = 1, GS_REDUCE_INT64 = 2 };

typedef int32_t gs_reduce_op;
enum { GS_REDUCE_SUM = 0, GS_REDUCE_MIN = 1, GS_REDUCE_MAX = 2 };

/* One rank's part in a round. Every member may differ from rank to rank, and all may be zero. The
 * arrays are borrowed until combine returns. */
typedef struct gs_dispatch {
  size_t struct_size;
  int64_t layer; /* Every rank sees it, and errors name it unless it is negative. */
  uint64_t tag;  /* Every rank sees it; its meaning is the caller's. */
  size_t token_count;
  size_t width; /* The floats in a token's row, and in each of its results. */
  size_t choices_per_token;
  const float* rows; /* At [token * width]. */

  /* Both at [token * choices_per_token + k]. A row travels once to a rank, however many of its
   * choices are there. A choice whose rank is negative goes nowhere and has no result. */
  const int32_t* ranks;
  const uint32_t* keys;
} gs_dispatch;

typedef struct gs_choice {
  uint32_t row; /* Among the message's rows. */
  uint32_t key;
} gs_choice;

/* What one rank sent to this one. It and its arrays are valid until combine is called. */
typedef struct gs_message {
  size_t struct_size;
  int64_t layer;
  uint64_t tag;
  size_t width;
  size_t choice_count;
  const gs_choice* choices; /* In the sender's order: by token, then by k. */
  const float* rows;        /* A choice's row is at [row * width]. */
  float* results;           /* For the receiver to fill, at [choice's index * width]. */
} gs_message;

typedef struct gs_collectives {
  size_t struct_size;

  /* Starts MPI if need be. The caller ends *out with close or abandon. Options:
   *   deadline        seconds that one wait may last (60)
   *   window_bytes    the size of each rank's data window (8388608)
   *   transport       "auto": shared memory within a node and RMA between nodes; "shared"; "rma"
   *   ranks_per_node  shares memory only among this many consecutive ranks of a node
   *   opcode          the first word of the waits' task codes (271)
   * Ranks that differ in any but the deadline are refused with config_mismatch. UNSUPPORTED if the
   * plugin was built without MPI. [collective] [control] */
  gs_status* (*open)(void* self, gs_options options, gs_communicator** out);

  /* Frees the communicator, even if it fails. Accepts NULL. [collective] [control] */
  gs_status* (*close)(gs_communicator* communicator);

  /* For a rank that has failed: frees the communicator without waiting for the others. The job ends
   * with a non-zero status when this process does. Accepts NULL. [control] */
  void (*abandon)(gs_communicator* communicator);

  /* Prints the message and ends every rank with a non-zero status. Never returns. [concurrent] */
  void (*abort)(gs_communicator* communicator, const char* message);

  /* [concurrent] */
  size_t (*rank)(const gs_communicator* communicator);
  size_t (*rank_count)(const gs_communicator* communicator);

  /* "shared", "rma" or "mixed": how this rank reaches the others. A static string. [concurrent] */
  const char* (*transport)(const gs_communicator* communicator);

  /* [collective] */
  gs_status* (*barrier)(gs_communicator* communicator);

  /* Sizes are free, and may differ by rank. *out_parts gets one entry for each rank, valid until
   * the next collective call returns. [collective] */
  gs_status* (*all_gather)(gs_communicator* communicator, const void* data, size_t size,
                           const gs_bytes** out_parts);

  /* In place and in rank order, so every rank gets the same bits. Integer sums wrap.
   * [collective] */
  gs_status* (*all_reduce)(gs_communicator* communicator, void* values, size_t count,
                           gs_reduce_type type, gs_reduce_op op);

  /* The most tokens that one rank may dispatch in a round, wherever they go. The same on every
   * rank; 0 if the window is too small for one. [concurrent] */
  size_t (*round_capacity)(const gs_communicator* communicator, size_t width,
                           size_t choices_per_token);

  /* Opens a round; the next collective call must be combine. *out_messages gets one pointer for
   * each rank, this one included. [collective] */
  gs_status* (*dispatch)(gs_communicator* communicator, const gs_dispatch* dispatch,
                         const gs_message* const** out_messages);

  /* Sends the results home and ends the round. weights and out_results are laid out like the
   * dispatch's ranks. Unless out_sums is NULL, it gets at [token * width] the sum over k, in that
   * order, of weight times result. Unless out_results is NULL, it gets each choice's result (NULL
   * if it has none), valid until the next dispatch. [collective] */
  gs_status* (*combine)(gs_communicator* communicator, const float* weights, float* out_sums,
                        const float** out_results);

  /* Over RMA, a rank receives only while it is inside a call. Call this now and then during long
   * work, so that the others' puts can finish. It costs nothing on shared memory. [serial] */
  gs_status* (*progress)(gs_communicator* communicator);
} gs_collectives;

GS_EXTERN_C_END
#endif
