// A host of mix.hlo and count.hlo. It stands between the runtime and the driver, to count the
// calls and to make them fail.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "duo.h"
#include "kiln/gpu.h"
#include "runtime/cuda/driver.h"

#define EXPECT(condition) \
  ((condition) ? (void)0 : (printf("line %d: %s\n%s\n", __LINE__, #condition, cause), exit(1)))

static char cause[512];

#define KILN_CUDA_FUNCTION(symbol, version, parameters) \
  CUresult symbol parameters;                           \
  static atomic_int symbol##_calls;
#include "runtime/cuda/driver.def"
CUresult cuCtxGetCurrent(CUcontext*);

static struct kiln_cuda_functions driver;
static int calls_before_failure = -1;

static bool fails(const char* symbol) {
  static const char* const must_work[] = {"Destroy", "Free", "Unload", "Release", "Pop", "Name"};
  for (size_t i = 0; i < sizeof must_work / sizeof *must_work; ++i) {
    if (strstr(symbol, must_work[i]) != NULL) return false;
  }
  if (calls_before_failure < 0) return false;
  return calls_before_failure-- == 0;
}

// No function has more parameters, and each of those takes a register or a slot of the stack.
#define WORDS(type) \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k
#define KILN_CUDA_FUNCTION(symbol, ...)                                                 \
  static CUresult watch_##symbol(WORDS(long)) {                                         \
    if (fails(#symbol)) return (CUresult)999;                                           \
    const CUresult result = ((CUresult (*)(WORDS(long)))(void*)driver.symbol)(WORDS()); \
    symbol##_calls += result == CUDA_SUCCESS;                                           \
    return result;                                                                      \
  }
#include "runtime/cuda/driver.def"

static CUresult show_cubin(CUmodule* out, const void* image, unsigned count, CUjit_option* options,
                           void** values) {
  if (strncmp(image, "cubin", 5) != 0)
    return watch_cuModuleLoadDataEx((long)out, (long)image, count, (long)options, (long)values, 0,
                                    0, 0, 0, 0, 0);
  printf("%.*s\n", (int)strcspn(image, "\n"), (const char*)image);
  return (CUresult)200;
}

static void expect_no_leak(void) {
  EXPECT(cuDevicePrimaryCtxRetain_calls == cuDevicePrimaryCtxRelease_v2_calls);
  EXPECT(cuCtxPushCurrent_v2_calls == cuCtxPopCurrent_v2_calls);
  EXPECT(cuModuleLoadDataEx_calls == cuModuleUnload_calls);
  EXPECT(cuMemAlloc_v2_calls == cuMemFree_v2_calls);
  EXPECT(cuMemAllocHost_v2_calls == cuMemFreeHost_calls);
  EXPECT(cuStreamCreate_calls == cuStreamDestroy_v2_calls);
  EXPECT(cuEventCreate_calls == cuEventDestroy_v2_calls);
  EXPECT(cuGraphCreate_calls == cuGraphDestroy_calls);
  EXPECT(cuGraphInstantiateWithFlags_calls == cuGraphExecDestroy_calls);
}

static kiln_options options = {.size = sizeof options, .error = cause, .error_bytes = sizeof cause};

static kiln_context* create(const kiln_program* program) {
  kiln_context* context;
  EXPECT(kiln_context_create(program, &options, &context) == KILN_OK);
  return context;
}

enum { LARGE = DUO_MIX_LARGE_ELEMENTS, BYTES = DUO_MIX_BYTES_ELEMENTS };

// The arguments or the results of mix.hlo, each aligned to no more than its element.
typedef struct mix {
  _Alignas(16) int32_t unused;
  int32_t small[4], large[LARGE];
  uint8_t odd[3], bytes[BYTES];
} mix;

static void fill(mix* arrays) {
  *arrays = (mix){.small = {1, 2, 3, 4}, .odd = {7, 8, 9}};
  for (int i = 0; i < BYTES; ++i) arrays->bytes[i] = i % 251;
}

static void expect_steps(const mix* arrays, int steps) {
  EXPECT(arrays->small[0] == 1 + 10 * steps && arrays->small[3] == 4 + 45 * steps);
  for (int i = 0; i < LARGE; ++i) EXPECT(arrays->large[i] == i * steps);
  for (int i = 0; i < BYTES; ++i) EXPECT(arrays->bytes[i] == i % 251);
  EXPECT(arrays->odd[0] == 7 && arrays->odd[2] == 9);
}

static mix in, out;

static void host_arrays(void) {
  kiln_context* context = create(&duo_mix_program);
  fill(&in);
  void* arguments[] = {in.small, in.large, in.bytes, in.odd, NULL};
  void* results[] = {out.small, out.large, out.bytes, out.odd, NULL};
  EXPECT(kiln_run(context, arguments, results) == KILN_OK);
  expect_steps(&in, 0), expect_steps(&out, 1);

  results[0] = in.small, results[1] = in.large;
  cuLaunchKernel_calls = cuMemcpyHtoDAsync_v2_calls = cuMemcpyDtoHAsync_v2_calls = 0;
  for (int i = 0; i < 2; ++i) EXPECT(kiln_run(context, arguments, results) == KILN_OK);
  expect_steps(&in, 2);
  // One transfer each way for all the small arrays, and one for each large one.
  EXPECT(cuMemcpyHtoDAsync_v2_calls == 2 * 3 && cuMemcpyDtoHAsync_v2_calls == 2 * 3);
  EXPECT(cuLaunchKernel_calls == 0 && cuGraphLaunch_calls == 3 && cuMemAlloc_v2_calls == 2);

  results[2] = in.bytes;
  EXPECT(kiln_run(context, arguments, results) == KILN_BUFFERS_OVERLAP);
  CUcontext current;
  EXPECT(cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == NULL);
  kiln_context_destroy(context);
}

static CUstream streams[2];

static void use_device(void) {
  CUcontext primary;
  EXPECT(!cuDevicePrimaryCtxRetain(&primary, 0) && !cuCtxPushCurrent_v2(primary));
  for (int i = 0; i < 2; ++i) EXPECT(!cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
}

static void* upload(const void* array, size_t bytes) {
  CUdeviceptr copy;
  EXPECT(!cuMemAlloc_v2(&copy, bytes) && !cuMemcpyHtoDAsync_v2(copy, array, bytes, streams[0]));
  EXPECT(!cuStreamSynchronize(streams[0]));
  return (void*)copy;
}

static void download(void* array, const void* copy, size_t bytes, CUstream stream) {
  EXPECT(!cuMemcpyDtoHAsync_v2(array, (CUdeviceptr)copy, bytes, stream));
  EXPECT(!cuStreamSynchronize(stream));
}

static void expect_steps_on_device(void* const* copies, int steps, CUstream stream) {
  download(out.small, copies[0], sizeof out.small, stream);
  download(out.large, copies[1], sizeof out.large, stream);
  download(out.bytes, copies[2], sizeof out.bytes, stream);
  download(out.odd, copies[3], sizeof out.odd, stream);
  expect_steps(&out, steps);
}

static void device_arrays(void) {
  kiln_context* context = create(&duo_mix_program);
  use_device();
  void* sets[3][5] = {{0}};
  fill(&in);
  for (int i = 0; i < 3; ++i) {
    const mix* first = i == 0 ? &in : &out;
    sets[i][0] = upload(first->small, sizeof in.small),
    sets[i][1] = upload(first->large, sizeof in.large);
    sets[i][2] = upload(first->bytes, sizeof in.bytes),
    sets[i][3] = upload(first->odd, sizeof in.odd);
  }
  // The second call has other pointers and another stream, and reads what the first has yet to
  // write.
  cuStreamSynchronize_calls = 0;
  EXPECT(kiln_gpu_run(context, sets[0], sets[1], streams[0]) == KILN_OK);
  EXPECT(kiln_gpu_run(context, sets[1], sets[2], streams[1]) == KILN_OK);
  EXPECT(cuStreamSynchronize_calls == 0);
  expect_steps_on_device(sets[2], 2, streams[1]);
  expect_steps_on_device(sets[1], 1, streams[0]);
  expect_steps_on_device(sets[0], 0, streams[0]);

  void* in_place[] = {sets[0][0], sets[0][1], sets[1][2], sets[1][3], NULL};
  cuLaunchKernel_calls = cuMemcpyDtoDAsync_v2_calls = 0;
  for (int i = 0; i < 3; ++i) EXPECT(kiln_gpu_run(context, sets[0], in_place, NULL) == KILN_OK);
  EXPECT(cuLaunchKernel_calls == 1 && cuMemcpyDtoDAsync_v2_calls == 0);
  EXPECT(kiln_gpu_wait(context) == KILN_OK);
  expect_steps_on_device(sets[0], 3, streams[1]);

  in_place[3] = (char*)sets[2][2] + 8;
  EXPECT(kiln_gpu_run(context, sets[0], in_place, NULL) == KILN_INVALID_ARGUMENT);
  EXPECT(strcmp(kiln_context_error(context), "result 3 is not aligned to 16 bytes") == 0);

  // Destroying a context waits for its calls.
  EXPECT(kiln_gpu_run(context, sets[0], sets[1], streams[0]) == KILN_OK);
  kiln_context_destroy(context);
  expect_steps_on_device(sets[1], 4, streams[1]);
}

static int count(kiln_context* context, int64_t end, int64_t most, int64_t* result) {
  return kiln_run(context, (void*[]){&end, &most}, (void*[]){result});
}

static void checks(void) {
  kiln_context* context = create(&duo_count_program);
  int64_t result = -5;
  EXPECT(count(context, -1, 7, &result) == KILN_CHECK_FAILED && result == -5);
  EXPECT(strcmp(kiln_context_error(context), "step 8 is past 7") == 0);
  EXPECT(count(context, 5, 7, &result) == KILN_OK && result == 5);

  // Of calls in a stream, the first failure is the one that is told, and only once.
  use_device();
  void *never = upload(&(int64_t){-1}, 8), *two = upload(&(int64_t){2}, 8);
  void *three = upload(&(int64_t){3}, 8), *results[] = {upload(&result, 8)};
  EXPECT(kiln_gpu_run(context, (void*[]){two, three}, results, streams[0]) == KILN_OK);
  EXPECT(kiln_gpu_run(context, (void*[]){never, three}, results, streams[0]) == KILN_OK);
  EXPECT(kiln_gpu_run(context, (void*[]){never, two}, results, streams[0]) == KILN_OK);
  EXPECT(kiln_gpu_wait(context) == KILN_CHECK_FAILED);
  EXPECT(strcmp(kiln_context_error(context), "step 4 is past 3") == 0);
  EXPECT(kiln_gpu_wait(context) == KILN_OK);
  EXPECT(count(context, 6, 7, &result) == KILN_OK && result == 6);
  kiln_context_destroy(context);
}

static kiln_context* _Atomic endless;
static void on_alarm(int number) { (void)number, kiln_context_cancel(endless); }

static void cancelling(void) {
  kiln_context* context = endless = create(&duo_count_program);
  int64_t result;
  kiln_context_cancel(context);
  EXPECT(count(context, 20, 99, &result) == KILN_OK && result == 20);

  // From a signal's handler, on the thread that is inside the driver.
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  EXPECT(count(context, -1, INT64_MAX, &result) == KILN_CANCELLED);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  EXPECT(count(context, 21, 99, &result) == KILN_OK && result == 21);

  // A call that has yet to leave its stream.
  use_device();
  void* arguments[] = {upload(&(int64_t){-1}, 8), upload(&(int64_t){INT64_MAX}, 8)};
  EXPECT(kiln_gpu_run(context, arguments, (void*[]){upload(&result, 8)}, streams[0]) == KILN_OK);
  kiln_context_cancel(context);
  EXPECT(!cuStreamSynchronize(streams[0]) && kiln_gpu_wait(context) == KILN_CANCELLED);
  EXPECT(count(context, 22, 99, &result) == KILN_OK && result == 22);
  kiln_context_destroy(context);
}

static void* count_often(void* context) {
  for (int64_t end = 0, result; end < 10; ++end)
    EXPECT(count(context, end, 99, &result) == KILN_OK && result == end);
  return NULL;
}

static void sharing(void) {
  kiln_context* contexts[] = {create(&duo_count_program), NULL, NULL, NULL};
  const int modules = cuModuleLoadDataEx_calls;
  contexts[1] = create(&duo_count_program);
  EXPECT(cuModuleLoadDataEx_calls == modules);
  // The weights serve both entry points, and another GPU has its own.
  contexts[2] = create(&duo_mix_program);
  EXPECT(cuMemAlloc_v2_calls == 3 + 1);
  options.device = 1;
  contexts[3] = create(&duo_count_program);
  EXPECT(cuMemAlloc_v2_calls == 4 + 2);

  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, count_often, contexts[0]) == 0);
  count_often(contexts[1]);
  pthread_join(thread, NULL);
  for (int i = 0; i < 3; ++i) {
    kiln_context_destroy(contexts[i]);
    count_often(contexts[i == 0 ? 1 : 3]);
  }
  kiln_context_destroy(contexts[3]);
}

// Each of the driver's calls fails in its turn, until there are none left to fail.
static void failures(void) {
  int failed = 0;
  for (int turn = 0; calls_before_failure < 0; ++turn) {
    calls_before_failure = turn;
    kiln_context* context;
    int64_t result = 0;
    int status = kiln_context_create(&duo_count_program, &options, &context);
    if (status == KILN_OK) status = count(context, 2, 9, &result);
    EXPECT(status == KILN_OK ? result == 2
                             : status == KILN_DEVICE_FAILED || status == KILN_NO_DRIVER);
    failed += status != KILN_OK;
    const int left = calls_before_failure;
    calls_before_failure = -1;
    kiln_context_destroy(context);
    calls_before_failure = left;
    expect_no_leak();
  }
  EXPECT(failed > 40);
}

static void status(void) {
  kiln_cuda.cuModuleLoadDataEx = show_cubin;
  kiln_context* context;
  const int status = kiln_context_create(&duo_count_program, &options, &context);
  printf("%d: %s\n", status, cause);
  kiln_context_destroy(context);
}

int main(int argc, char** argv) {
  kiln_cuda_require(cause, 0, "");
  driver = kiln_cuda;
#define KILN_CUDA_FUNCTION(symbol, ...) *(void**)&kiln_cuda.symbol = (void*)watch_##symbol;
#include "runtime/cuda/driver.def"
  if (argc > 2) options.device = strtoul(argv[2], NULL, 10);
#define CASE(name) \
  if (strcmp(argv[1], #name) == 0) return name(), expect_no_leak(), 0
  CASE(host_arrays);
  CASE(device_arrays);
  CASE(checks);
  CASE(cancelling);
  CASE(sharing);
  CASE(failures);
  CASE(status);
  return 1;
}
