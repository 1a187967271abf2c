#include "gpu/emit/team.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "codegen/math/elements.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::gpu {
namespace {

std::vector<Buffer> BuffersOf(const std::vector<Array>& arrays) {
  std::vector<Buffer> buffers;
  for (const Array& array : arrays) buffers.push_back(array.buffer);
  return buffers;
}

int AlignedLanes(const Loops& loops, const Array& array, const Affine& place) {
  if (!IsContiguous(place) || !loops.all_lanes_active()) return 1;
  const Affine first = place.Uniform() - array.buffer.origin;
  int64_t lanes = std::max<int64_t>(array.alignment / ByteWidth(array.buffer.type), 1);
  lanes = std::gcd(lanes, std::gcd(place.lanes(), first.constant()));
  for (const Affine::Term& term : first.terms()) lanes = std::gcd(lanes, term.factor);
  return static_cast<int>(lanes);
}

}  // namespace

Value Array::LoadBits(Loops& loops, const Affine& offset) const {
  const Affine place = Place(offset);
  const int lanes = AlignedLanes(loops, *this, place);
  if (lanes == 1) return loops.LoadBits(buffer, place);
  Values pieces;
  for (int first = 0; first < place.lanes(); first += lanes) {
    pieces.push_back(nvptx::LoadAligned(loops.Address(buffer, place.Uniform() + first),
                                        codegen::MemoryScalar(buffer.type), lanes));
  }
  return Concatenate(pieces);
}

void Array::StoreBits(Loops& loops, const Affine& offset, Value bits) const {
  const Affine place = Place(offset);
  const int lanes = AlignedLanes(loops, *this, place);
  if (lanes == 1) return loops.StoreBits(buffer, place, Splat(bits, place.lanes()));
  for (int first = 0; first < place.lanes(); first += lanes) {
    nvptx::StoreAligned(loops.Address(buffer, place.Uniform() + first),
                        LaneRange(bits, first, lanes));
  }
}

Generator::Generator(Loops& loops, const std::vector<Array>& operands)
    : codegen::Generator(loops, BuffersOf(operands)), operands_(operands) {}

Values Generator::Compute(const HloInstruction& op, const Index& index) {
  if (const auto found = known_.find(&op); found != known_.end()) return found->second;
  if (!op.is(Opcode::kParameter)) return codegen::Generator::Compute(op, index);
  const Array& array = operands_[op.attrs<IndexAttrs>().index];
  return {
      codegen::FromMemory(array.buffer.type, array.LoadBits(loops(), Linearize(index, op.dims())))};
}

int BlockFor(int64_t threads) {
  return static_cast<int>(std::bit_ceil(std::clamp<uint64_t>(threads, kWarpLanes, kBlockThreads)));
}

Team::Team(Code& code, Kind kind, int threads)
    : loops_(code),
      kind_(kind),
      block_threads_(threads),
      threads_(kind == Kind::kThread ? 1 : threads) {
  thread_ = loops_.Name(nvptx::ThreadNumber(code), 0, threads_ - 1);
}

void Team::Bind(std::vector<Array> operands, std::vector<Array> results) {
  operands_ = std::move(operands);
  results_ = std::move(results);
  generator_.emplace(loops_, operands_);
}

Value Team::Load(const Array& array, const Affine& offset) {
  return codegen::FromMemory(array.buffer.type, array.LoadBits(loops_, offset));
}

void Team::Store(const Array& array, const Affine& offset, Value value) {
  array.StoreBits(loops_, offset, codegen::ToMemory(array.buffer.type, value));
}

void Team::ForInstances(int64_t count, const Body& body) {
  const int teams = block_threads_ / threads_;
  blocks_ = CeilDiv(count, teams);
  IfBelow(loops_.Name(nvptx::BlockNumber(code()), 0, blocks_ - 1) * teams +
              loops_.Name(nvptx::ThreadNumber(code()), 0, teams - 1),
          count, body);
}

void Team::ForBlocks(int64_t count, const Body& body) {
  if (kind_ != Kind::kGrid) return loops_.For(0, count, body);
  KILN_CHECK(blocks_ == 1 || blocks_ == count);
  blocks_ = count;
  loops_.Forgetting([&] { body(loops_.Name(nvptx::BlockNumber(code()), 0, count - 1)); });
}

void Team::IfBelow(const Affine& i, int64_t count, const Body& body) {
  if (i.max() < count) return body(i);
  loops_.If(Affine(count - 1) - i, [&] { body(loops_.Name(loops_.Emit(i), i.min(), count - 1)); });
}

void Team::ForThreads(int64_t count, const Body& body) {
  ForBlocks(CeilDiv(count, threads_),
            [&](const Affine& piece) { IfBelow(piece * threads_ + thread_, count, body); });
}

void Team::ForThreadsOfBlock(int64_t count, const Body& body) {
  loops_.For(0, CeilDiv(count, threads_),
             [&](const Affine& round) { IfBelow(round * threads_ + thread_, count, body); });
}

void Team::Sync() {
  if (kind_ != Kind::kThread) nvptx::Barrier(code());
}

Buffer Team::Shared(ElementType type, int64_t count) {
  const int64_t bytes = count * ByteWidth(type);
  if (kind_ == Kind::kThread) return {code().Allocate(bytes), type};
  const int64_t start = std::exchange(shared_bytes_, shared_bytes_ + RoundUp(bytes, kWidestBytes));
  most_shared_bytes_ = std::max(most_shared_bytes_, shared_bytes_);
  return {Advance(nvptx::SharedMemory(code()), Scalar::kU8, code().Index(start)), type};
}

void Team::Borrowing(const std::function<void()>& body) {
  const int64_t before = shared_bytes_;
  body();
  shared_bytes_ = before;
}

}  // namespace kiln::gpu
