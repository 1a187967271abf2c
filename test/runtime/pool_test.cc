#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "runtime/handmade.h"

namespace kiln {
namespace {

using Pool = std::unique_ptr<kiln_pool, void (*)(kiln_pool*)>;

Pool MakePool(size_t threads) {
  kiln_pool* pool = nullptr;
  EXPECT_EQ(kiln_pool_create(threads, &pool), KILN_OK);
  return {pool, kiln_pool_destroy};
}

// Each task adds 1 to its byte, by way of scratch, which no other thread may touch meanwhile.
void CountTasks(void* const* buffers, int64_t first, int64_t end, void* scratch) {
  volatile int64_t& task = *static_cast<int64_t*>(scratch);
  uint8_t* counts = &At<uint8_t>(buffers, 0);
  for (task = first; task < end; task = task + 1) ++counts[task];
}

class Counter {
 public:
  explicit Counter(int64_t tasks) : tasks_(tasks), program_({}, {Bytes(tasks)}) {
    program_.header.caller_scratch_bytes = program_.header.worker_scratch_bytes = 64;
    program_.Kernel(CountTasks, tasks, {Caller(0)});
    program_.Finish();
  }

  const kiln_program* program() const { return &program_.header; }

  bool RunsEachTaskOnce(const Context& context, int calls) const {
    std::vector<uint8_t> counts(tasks_);
    for (int i = 0; i < calls; ++i) context.Run({}, {counts.data()});
    return counts == std::vector<uint8_t>(tasks_, calls % 256);
  }

 private:
  int64_t tasks_;
  Handmade program_;
};

TEST(PoolTest, RunsEachTaskOnce) {
  for (size_t threads : {1, 2, 3, 8}) {
    const Pool pool = MakePool(threads);
    for (int64_t tasks : {1, 2, 5, 64, 1001, (1 << 21) + 1}) {
      const Counter counter(tasks);
      for (size_t limit : {0, 2}) {
        EXPECT_TRUE(counter.RunsEachTaskOnce(Context(counter.program(), pool.get(), limit),
                                             tasks < 2000 ? 200 : 1))
            << threads << " threads, " << tasks << " tasks";
      }
    }
  }
}

TEST(PoolTest, ContextsShareAPool) {
  const Pool own = MakePool(3);
  const Counter counter(500);
  for (kiln_pool* pool : {own.get(), static_cast<kiln_pool*>(nullptr)}) {
    std::vector<std::thread> callers;
    for (size_t i = 0; i < 8; ++i) {
      callers.emplace_back([&, i] {
        EXPECT_TRUE(counter.RunsEachTaskOnce(Context(counter.program(), pool, i), 500));
      });
    }
    for (std::thread& caller : callers) caller.join();
  }
}

// Ends only if as many threads as there are tasks are in it at once.
void Meet(void* const* buffers, int64_t first, int64_t end, void*) {
  auto& missing = At<std::atomic<int32_t>>(buffers, 0);
  EXPECT_EQ(end, first + 1);
  for (--missing; missing > 0;) std::this_thread::yield();
}

TEST(PoolTest, SleepingWorkersWakeUp) {
  constexpr int kThreads = 5;
  const Pool pool = MakePool(kThreads);
  Handmade program({}, {Bytes(4)});
  program.Kernel(Meet, kThreads, {Caller(0)});
  const Context context(program.Finish(), pool.get());
  for (int call = 0; call < 3; ++call) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<int32_t> missing = kThreads;
    EXPECT_EQ(context.Run({}, {&missing}), KILN_OK);
    EXPECT_EQ(missing, 0);
  }
}

int ThreadsInProcess() {
  int entries = 0;
  DIR* folder = opendir("/proc/self/task");
  if (folder == nullptr) return -1;
  while (readdir(folder) != nullptr) ++entries;
  closedir(folder);
  return entries - 2;
}

TEST(PoolTest, AProgramWithoutParallelKernelsStartsNoThreads) {
  const int before = ThreadsInProcess();
  const Counter counter(1);
  const Context context(counter.program());
  EXPECT_TRUE(counter.RunsEachTaskOnce(context, 1));
  EXPECT_LE(ThreadsInProcess(), before);
}

TEST(PoolTest, AForkedChildRunsOldAndNewContexts) {
  const Counter counter(100);
  auto inherited = std::make_unique<Context>(counter.program());
  ASSERT_TRUE(counter.RunsEachTaskOnce(*inherited, 3));
  const pid_t child = fork();
  if (child == 0) {
    const bool ok = counter.RunsEachTaskOnce(*inherited, 3) &&
                    counter.RunsEachTaskOnce(Context(counter.program()), 3);
    inherited.reset();
    _exit(ok ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// The caller waits in its task, so a worker takes the other.
void FaultOnWorker(void* const*, int64_t, int64_t, void*) {
  while (gettid() == getpid()) pause();
  std::raise(SIGTERM);
  __builtin_trap();
}

TEST(PoolDeathTest, AHostsHandlerGetsAWorkersFaultAndNoOtherSignal) {
  const auto crash = [] {
    alarm(60);
    for (const int fault : {SIGILL, SIGTRAP}) std::signal(fault, [](int) { _exit(42); });
    Handmade program({}, {});
    program.Kernel(FaultOnWorker, 2, {});
    const Pool pool = MakePool(2);
    Context(program.Finish(), pool.get()).Run({}, {});
  };
  EXPECT_EXIT(crash(), testing::ExitedWithCode(42), "");
}

}  // namespace
}  // namespace kiln
