/* halfturn in the caller's own process. The Python package is built on this, and docs/own-code.md
 * says what the calls do. Any thread may make any call. */
#pragma once

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Goes up with every change to this file that a caller must follow. */
#define HALFTURN_ABI 2
int32_t halfturn_abi(void);

/* What the calls that can fail return. The numbers are gRPC's. */
enum HalfturnStatus {
  HALFTURN_OK = 0,
  HALFTURN_CANCELLED = 1,
  HALFTURN_INVALID_ARGUMENT = 3,
  HALFTURN_NOT_FOUND = 5,
  HALFTURN_RESOURCE_EXHAUSTED = 8,
  HALFTURN_FAILED_PRECONDITION = 9,
  HALFTURN_INTERNAL = 13,
  HALFTURN_UNAVAILABLE = 14
};

/* The cause of this thread's latest failure, for users. */
char const* halfturn_error(void);

enum HalfturnElement {
  HALFTURN_UINT8,
  HALFTURN_UINT16,
  HALFTURN_UINT32,
  HALFTURN_UINT64,
  HALFTURN_INT8,
  HALFTURN_INT16,
  HALFTURN_INT32,
  HALFTURN_INT64,
  HALFTURN_FLOAT16,
  HALFTURN_FLOAT32,
  HALFTURN_FLOAT64,
  HALFTURN_BFLOAT16
};

/* Aligned elements, in the host's byte order. Only patches use the first dimension, which is
 * else 1. An output is contiguous. */
typedef struct {
  void* data;
  int32_t element;
  int32_t on_card; /* In the memory of the device's card. */
  int64_t shape[4];
  int64_t strides[4]; /* In bytes. */
} HalfturnArray;

/* A backend, and the plans that it keeps between calls. `backend` is "auto", "cuda" or "cpu".
 * `memory_budget` is in bytes, or 0 for most of what is free. Jobs and projectors may outlive it.
 */
typedef struct HalfturnDevice HalfturnDevice;
int32_t halfturn_open(char const* backend, int32_t card, uint64_t memory_budget,
                      HalfturnDevice** device);
void halfturn_close(HalfturnDevice* device);

/* Host memory that a card fills several times as quickly as any other, but that is slow to get. It
 * may outlive the device. */
typedef struct HalfturnMemory HalfturnMemory;
int32_t halfturn_allocate(HalfturnDevice* device, uint64_t bytes, HalfturnMemory** memory);
void* halfturn_address(HalfturnMemory const* memory);
void halfturn_free_memory(HalfturnMemory* memory);

/* Changes a band of float32 in place, and has finished when it returns. Any result but 0 cancels.
 */
typedef int32_t (*HalfturnBandFunction)(void* user, HalfturnArray const* band, int32_t first_row,
                                        int32_t binning);

typedef struct {
  char const* name; /* Without a function: the path of a source file, which says the rest. */
  HalfturnBandFunction function;
  void* user;
  char const* place;
  int32_t reach;
} HalfturnStep;

/* Its arrays and functions must last until the job is freed. */
typedef struct {
  HalfturnArray projections;
  HalfturnArray flats; /* All 0 where there are none. */
  HalfturnArray darks;
  double const* angles;  /* One for each projection, in degrees, or null. */
  double const* heights; /* Likewise in rows, for a tall sample. */
  char const* settings;  /* A JSON object. */
  HalfturnStep const* steps;
  int32_t step_count;
} HalfturnScan;

/* `stream` is the cudaStream_t on which the caller uses arrays that are on the card. */
typedef struct HalfturnJob HalfturnJob;
int32_t halfturn_prepare(HalfturnDevice* device, HalfturnScan const* scan, uintptr_t stream,
                         HalfturnJob** job);
/* JSON: the volume's shape and dtype, and what it is made from. It lasts until the next call. */
char const* halfturn_describe_job(HalfturnJob* job);
/* Returns when the volume is whole. Meanwhile, another thread may call the next two. */
int32_t halfturn_run(HalfturnJob* job, HalfturnArray const* volume, uintptr_t stream);
double halfturn_progress(HalfturnJob const* job);
void halfturn_stop(HalfturnJob* job);
void halfturn_free_job(HalfturnJob* job);

typedef struct HalfturnProjector HalfturnProjector;
int32_t halfturn_make_projector(HalfturnDevice* device, double const* angles, int32_t angle_count,
                                int32_t rows, int32_t columns, char const* settings,
                                HalfturnProjector** projector);
/* JSON: the volume's shape and units, and each view's matrix. It lasts as the projector does. */
char const* halfturn_describe_projector(HalfturnProjector* projector);
void halfturn_free_projector(HalfturnProjector* projector);

enum HalfturnOperation { HALFTURN_PROJECT, HALFTURN_BACKPROJECT, HALFTURN_FBP };

typedef struct {
  int32_t const* views;
  int32_t view_count;    /* 0: all. */
  double const* origins; /* The slice, row and column at which each block begins. */
  int32_t origin_count;  /* 0: the whole volume. */
  int32_t shape[3];      /* Of a block. */
} HalfturnPart;

/* With arrays on the card, it may return once the work is in order on `stream`. */
int32_t halfturn_apply(HalfturnProjector* projector, int32_t operation, HalfturnPart const* part,
                       HalfturnArray const* input, HalfturnArray const* output, uintptr_t stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */
