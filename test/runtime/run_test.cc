#include <atomic>
#include <cfloat>
#include <thread>

#include "runtime/handmade.h"

namespace kiln {
namespace {

void Increment(void* const* buffers, int64_t, int64_t, void*) { ++At<int32_t>(buffers, 0); }

void IsLess(void* const* buffers, int64_t, int64_t, void*) {
  At<bool>(buffers, 2) = At<int32_t>(buffers, 0) < At<int32_t>(buffers, 1);
}

TEST(RunTest, ReachesEveryAllocationAtItsOffset) {
  const int32_t weights[] = {7, 8};
  Handmade program({Bytes(8)}, {Bytes(8)});
  program.header.weights = weights;
  program.Copy({KILN_WEIGHTS, 4}, {KILN_ARENA, 16}, 4);
  program.Copy({KILN_ARENA, 16}, {Caller(1).allocation, 4}, 4);
  program.Copy({Caller(0).allocation, 4}, Caller(1), 4);
  program.header.entry.first = 0;
  const Context context(program.Finish());
  int32_t in[2][2] = {{1, 2}, {3, 4}}, out[2][2] = {};
  for (int i = 0; i < 2; ++i) {
    ASSERT_EQ(context.Run({in[i]}, {out[i]}), KILN_OK);
    EXPECT_EQ(out[i][0], in[i][1]);
    EXPECT_EQ(out[i][1], 8);
  }
}

TEST(RunTest, CopiesAnySizeAndNoMore) {
  for (int64_t bytes : {1, 4, 8, 13, 2 * KILN_COPY_TASK_BYTES, 5 * KILN_COPY_TASK_BYTES + 3}) {
    Handmade program({Bytes(bytes)}, {Bytes(bytes)});
    program.Copy(Caller(0), Caller(1), bytes);
    std::vector<uint8_t> in(bytes + 1, 255), out(bytes + 1, 254);
    for (int64_t i = 0; i < bytes; ++i) in[i] = i % 251;
    ASSERT_EQ(Context(program.Finish()).Run({in.data()}, {out.data()}), KILN_OK);
    in.back() = 254;
    EXPECT_TRUE(in == out) << bytes;
  }
}

TEST(RunTest, LoopsUntilItsConditionFails) {
  Handmade program({Bytes(4)}, {Bytes(4)});
  const kiln_block condition = program.Kernel(IsLess, 1, {Caller(1), Caller(0), {KILN_ARENA}});
  const kiln_block body = program.Kernel(Increment, 1, {Caller(1)});
  program.Control(KILN_THUNK_WHILE, {KILN_ARENA}, {condition, body});
  const Context context(program.Finish());
  for (int32_t limit : {-1, 0, 1, 1000}) {
    int32_t count = 0;
    ASSERT_EQ(context.Run({&limit}, {&count}), KILN_OK);
    EXPECT_EQ(count, std::max(limit, 0));
  }
}

int32_t BranchTaken(kiln_thunk_kind kind, int branches, int32_t choice) {
  const int32_t numbers[] = {0, 1, 2};
  Handmade program({Bytes(4)}, {Bytes(4)});
  program.header.weights = numbers;
  std::vector<kiln_block> blocks;
  for (int i = 0; i < branches; ++i) {
    blocks.push_back(program.Copy({KILN_WEIGHTS, 4 * i}, Caller(1), 4));
  }
  program.Control(kind, Caller(0), blocks);
  int32_t taken = -1;
  EXPECT_EQ(Context(program.Finish()).Run({&choice}, {&taken}), KILN_OK);
  return taken;
}

TEST(RunTest, PicksBranches) {
  EXPECT_EQ(BranchTaken(KILN_THUNK_IF, 2, 1), 0);
  EXPECT_EQ(BranchTaken(KILN_THUNK_IF, 2, 0), 1);
  EXPECT_EQ(BranchTaken(KILN_THUNK_CASE, 3, 0), 0);
  EXPECT_EQ(BranchTaken(KILN_THUNK_CASE, 3, 1), 1);
  EXPECT_EQ(BranchTaken(KILN_THUNK_CASE, 3, 3), 2);
  EXPECT_EQ(BranchTaken(KILN_THUNK_CASE, 3, -1), 2);
  EXPECT_EQ(BranchTaken(KILN_THUNK_CALL, 1, 0), 0);
}

TEST(RunTest, CancellingEndsOneCall) {
  Handmade program({Bytes(1)}, {});
  program.Control(KILN_THUNK_WHILE, Caller(0), {{}, {}});
  const Context context(program.Finish());
  bool forever = true;
  std::atomic<bool> ended = false;
  std::thread watchdog([&] {
    for (; !ended; std::this_thread::yield()) kiln_context_cancel(context.get());
  });
  EXPECT_EQ(context.Run({&forever}, {}), KILN_CANCELLED);
  ended = true;
  watchdog.join();
  forever = false;
  EXPECT_EQ(context.Run({&forever}, {}), KILN_OK);
}

TEST(RunTest, AFailedCustomCallEndsTheRunWithItsCause) {
  Handmade program({}, {Bytes(4)});
  kiln_thunk call = {KILN_THUNK_CUSTOM_CALL};
  call.custom_call = [](const kiln_custom_call_frame*) { return "no luck"; };
  program.Add(call, {});
  program.Kernel(Increment, 1, {Caller(0)});
  program.header.entry.first = 0;
  const Context context(program.Finish());
  int32_t count = 0;
  EXPECT_EQ(context.Run({}, {&count}), KILN_CUSTOM_CALL_FAILED);
  EXPECT_STREQ(kiln_context_error(context.get()), "no luck");
  EXPECT_EQ(count, 0);
}

TEST(RunTest, EachContextCountsItsOwnRngState) {
  const uint64_t delta = UINT64_MAX;
  Handmade program({}, {Bytes(16)});
  kiln_thunk call = {KILN_THUNK_CUSTOM_CALL};
  call.custom_call = kiln_rng_state;
  call.attributes = &delta;
  program.Add(call, {Caller(0)});
  for (int i = 0; i < 2; ++i) {
    const Context context(program.Finish());
    std::vector<uint64_t> state(2);
    context.Run({}, {state.data()});
    EXPECT_EQ(state, (std::vector<uint64_t>{0x7012395, 0}));
    context.Run({}, {state.data()});
    EXPECT_EQ(state, (std::vector<uint64_t>{0x7012394, 1}));
  }
}

float HalfOfTheSmallestNormal() {
  const volatile float smallest = FLT_MIN;
  return smallest / 2;
}

TEST(RunTest, FlushesDenormalsOnEveryThreadOnlyDuringTheCall) {
  constexpr int kTasks = 4096;
  for (bool flush : {true, false}) {
    Handmade program({}, {Bytes(4 * kTasks)});
    program.header.flush_denormals = flush;
    auto kernel = [](void* const* buffers, int64_t first, int64_t end, void*) {
      std::this_thread::yield();
      for (int64_t i = first; i < end; ++i) (&At<float>(buffers, 0))[i] = HalfOfTheSmallestNormal();
    };
    program.Kernel(kernel, kTasks, {Caller(0)});
    std::vector<float> halves(kTasks, 1);
    ASSERT_EQ(Context(program.Finish()).Run({}, {halves.data()}), KILN_OK);
    EXPECT_EQ(std::count(halves.begin(), halves.end(), flush ? 0 : FLT_MIN / 2), kTasks);
    EXPECT_GT(HalfOfTheSmallestNormal(), 0);
  }
}

int CreationStatus(const kiln_program* program, const kiln_options* options = nullptr) {
  kiln_context* context = nullptr;
  const int status = kiln_context_create(program, options, &context);
  EXPECT_EQ(context != nullptr, status == KILN_OK);
  kiln_context_destroy(context);
  return status;
}

TEST(CreateTest, RefusesWhatItCannotRun) {
  Handmade program({}, {});
  EXPECT_EQ(CreationStatus(program.Finish()), KILN_OK);
  EXPECT_EQ(CreationStatus(nullptr), KILN_INVALID_ARGUMENT);

  const kiln_options unsized = {};
  EXPECT_EQ(CreationStatus(program.Finish(), &unsized), KILN_INVALID_ARGUMENT);

  const kiln_cpuid_bits reserved = {.leaf = 1, .reg = 2, .bits = 1u << 16};
  program.header.cpuid = &reserved;
  program.header.cpuid_count = 1;
  program.header.version = 1;  // It ends before the names of the CPU and its features.
  char cause[200] = "";
  const kiln_options asks = {.size = sizeof asks, .error = cause, .error_bytes = sizeof cause};
  EXPECT_EQ(CreationStatus(program.Finish(), &asks), KILN_UNSUPPORTED_CPU);
  EXPECT_NE(std::string(cause).find("--cpu="), std::string::npos);

  program.header.version = KILN_PROGRAM_VERSION + 1;
  EXPECT_EQ(CreationStatus(program.Finish()), KILN_UNSUPPORTED_VERSION);
}

TEST(CreateTest, ScratchGrowsOnlyWithThreadsThatHaveWork) {
  Handmade program({}, {});
  program.header.worker_scratch_bytes = program.header.caller_scratch_bytes = 1 << 20;
  program.header.most_tasks = 3;
  EXPECT_EQ(kiln_program_scratch_bytes(program.Finish()) >> 20, 1);
  EXPECT_EQ(kiln_program_scratch_bytes_for(program.Finish(), 2) >> 20, 2);
  EXPECT_EQ(kiln_program_scratch_bytes_for(program.Finish(), 64) >> 20, 3);
  EXPECT_EQ(kiln_context_scratch_bytes(Context(program.Finish(), nullptr, 1).get()),
            kiln_program_scratch_bytes(program.Finish()));
}

}  // namespace
}  // namespace kiln
