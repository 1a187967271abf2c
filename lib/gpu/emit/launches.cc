#include "gpu/emit/launches.h"

#include <numeric>
#include <utility>

#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::gpu {

static_assert(object::kDeviceAlignment % kWidestBytes == 0);

int64_t AlignmentOf(const BufferSlice& slice) { return std::gcd(slice.offset, kWidestBytes); }

Launches::Launches(Code& code, std::string symbol, std::vector<BufferSlice> buffers,
                   const HloInstruction* fusion)
    : code_(code), symbol_(std::move(symbol)), fusion_(fusion), work_{{}, std::move(buffers)} {}

object::Launch Launches::Kernel(int threads, const Body& body, Team::Kind kind) {
  object::Launch launch = {kernel_count_ == 0 ? symbol_ : Concat(symbol_, "_", kernel_count_)};
  ++kernel_count_;
  nvptx::Kernel(code_, launch.symbol, threads, {Scalar::kU64, Scalar::kS64}, [&](const Values& in) {
    table_ = nvptx::GlobalPointer(in[0], 1);
    argument_ = in[1];
    Team team(code_, kind, threads);
    if (fusion_ != nullptr) {
      std::vector<Array> operands, results;
      int64_t buffer = 0;
      for (const HloInstruction* operand : fusion_->operands())
        operands.push_back(ArrayAt(buffer++, operand->type()));
      for (const Shape& leaf : fusion_->shape().Leaves())
        results.push_back(ArrayAt(buffer++, leaf.type()));
      team.Bind(operands, results);
    }
    body(team);
    launch.blocks = team.blocks();
    launch.shared_bytes = team.shared_bytes();
  });
  launch.threads = threads;
  return launch;
}

void Launches::Launch(object::Launch kernel, int64_t argument) {
  kernel.argument = argument;
  work_.launches.push_back(std::move(kernel));
}

Scratch Launches::Reserve(ElementType type, int64_t count) {
  const int64_t end = work_.scratch_bytes + RoundUp(count * ByteWidth(type), kWidestBytes);
  return {type, std::exchange(work_.scratch_bytes, end)};
}

Value Launches::Entry(int64_t entry, int64_t alignment) const {
  const Value address = Load(Advance(table_, Scalar::kU64, code_.Index(entry)), Scalar::kU64);
  return nvptx::GlobalPointer(address, alignment);
}

Array Launches::ArrayAt(int64_t buffer, ElementType type) const {
  const int64_t alignment = AlignmentOf(work_.buffers[buffer]);
  return {{Entry(buffer, alignment), type}, alignment};
}

Value Launches::IsCancelled() const { return IsSet(Entry(std::ssize(work_.buffers), 1)); }

Buffer Launches::BufferOf(const Scratch& scratch) const {
  const Value start = Entry(std::ssize(work_.buffers) + 1, kWidestBytes);
  return {Advance(start, Scalar::kU8, code_.Index(scratch.offset)), scratch.type};
}

}  // namespace kiln::gpu
