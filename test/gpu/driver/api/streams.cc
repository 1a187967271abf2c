#include "gpu/driver/api/streams.h"

#include <algorithm>
#include <condition_variable>
#include <list>

namespace kiln::stand_in {

struct Stream : Object {
  static constexpr Result kIfStale = Result::kInvalidHandle;
  // The legacy stream and the blocking ones wait for each other.
  enum Kind { kBlocking, kNonBlocking, kLegacy } kind = kBlocking;
  std::shared_ptr<Work> last;
};

struct Event : Object {
  static constexpr Result kIfStale = Result::kInvalidHandle;
  std::shared_ptr<Work> recorded;
};

namespace {

auto& unfinished = *new std::list<std::shared_ptr<Work>>;
auto& progress = *new std::condition_variable_any;

bool IsUnfinished(const std::shared_ptr<Work>& work) { return work && work->state != Work::kDone; }

void Run(const std::shared_ptr<Work>& work) {
  work->state = Work::kRunning;
  Result result = work->context->failure;
  if (work->run && result == Result::kSuccess) {
    if (work->is_kernel) DriverMutex().unlock();
    try {
      work->run();
    } catch (const Error& error) {
      Report("fault", error);
      result = error.result;
    }
    if (work->is_kernel) DriverMutex().lock();
    if (result != Result::kSuccess) work->context->failure = result;
  }
  *work = {.state = Work::kDone};
  unfinished.erase(std::ranges::find(unfinished, work));
  progress.notify_all();
}

void Finish(const std::shared_ptr<Work>& last) {
  for (std::vector stack = {last}; !stack.empty();) {
    std::shared_ptr<Work> work = stack.back();
    if (!IsUnfinished(work)) {
      stack.pop_back();
    } else if (auto first = std::ranges::find_if(work->after, IsUnfinished);
               first != work->after.end()) {
      stack.push_back(*first);
    } else if (work->state == Work::kRunning) {
      progress.wait(DriverMutex());
    } else {
      Run(work);
    }
  }
}

std::vector<Stream*> StreamsOf(Context& context, Stream::Kind kind) {
  std::vector<Stream*> streams;
  for (const auto& [handle, object] : LiveObjects()) {
    auto* stream = object->context == &context ? dynamic_cast<Stream*>(object.get()) : nullptr;
    if (stream && stream->kind == kind) streams.push_back(stream);
  }
  return streams;
}

Stream& Resolve(Stream* handle) {
  constexpr uintptr_t kStreamLegacy = 1;
  if (reinterpret_cast<uintptr_t>(handle) > kStreamLegacy) return *Current(handle);
  std::vector<Stream*> legacy = StreamsOf(CurrentContext(), Stream::kLegacy);
  Stream& stream = legacy.empty() ? *Create<Stream>(&CurrentContext()) : *legacy[0];
  stream.kind = Stream::kLegacy;
  return stream;
}

}  // namespace

std::shared_ptr<Work> Enqueue(Stream* handle, Work work) {
  Stream& stream = Resolve(handle);
  work.context = stream.context;
  work.after.push_back(stream.last);
  if (stream.kind != Stream::kNonBlocking) {
    auto others = stream.kind == Stream::kLegacy ? Stream::kBlocking : Stream::kLegacy;
    for (Stream* other : StreamsOf(*stream.context, others)) work.after.push_back(other->last);
  }
  return stream.last = unfinished.emplace_back(std::make_shared<Work>(std::move(work)));
}

void Synchronize(Stream* stream) {
  Finish(Enqueue(stream, {}));
  CurrentContext().ThrowIfFailed();
}

void FinishAll(Context& context) {
  for (const auto& work : std::vector(unfinished.begin(), unfinished.end())) {
    if (work->context == &context) Finish(work);
  }
}

void RunTransfers() {
  std::scoped_lock lock(DriverMutex());
  for (const auto& work : std::vector(unfinished.begin(), unfinished.end())) {
    if (!work->is_kernel && std::ranges::none_of(work->after, IsUnfinished)) Run(work);
  }
}

KILN_EXPORT cuCtxSynchronize() {
  return Call(__func__, [&] {
    FinishAll(CurrentContext());
    CurrentContext().ThrowIfFailed();
  });
}

KILN_EXPORT cuStreamCreate(Stream** out, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags <= Stream::kNonBlocking, "unknown flags");
    (Output(out) = Create<Stream>(&CurrentContext()))->kind = Stream::Kind(flags);
  });
}

KILN_EXPORT cuStreamDestroy_v2(Stream* stream) {
  return Call(__func__, [&] { Destroy(stream); });
}

KILN_EXPORT cuStreamSynchronize(Stream* stream) {
  return Call(__func__, [&] { Synchronize(stream); });
}

KILN_EXPORT cuStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "unknown flags");
    Enqueue(stream, {.after = {Live(event)->recorded}});
  });
}

KILN_EXPORT cuEventCreate(Event** out, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags < 4, "unknown flags");  // BLOCKING_SYNC and DISABLE_TIMING
    Output(out) = Create<Event>(&CurrentContext());
  });
}

KILN_EXPORT cuEventDestroy_v2(Event* event) {
  return Call(__func__, [&] { Destroy(event); });
}

KILN_EXPORT cuEventRecord(Event* event, Stream* stream) {
  return Call(__func__, [&] {
    std::shared_ptr<Event> live = Current(event);
    live->recorded = Enqueue(stream, {});
  });
}

KILN_EXPORT cuEventSynchronize(Event* event) {
  return Call(__func__, [&] {
    std::shared_ptr<Event> live = Live(event);
    Finish(live->recorded);
    live->context->ThrowIfFailed();
  });
}

}  // namespace kiln::stand_in
