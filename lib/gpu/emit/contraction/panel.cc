#include "gpu/emit/contraction/panel.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/accesses.h"
#include "codegen/code/mma.h"
#include "codegen/math/elements.h"
#include "gpu/factors.h"

namespace kiln::gpu {
namespace {

// The units of kWidestBytes that cover all the banks.
constexpr int64_t kUnits = kBankBytes / kWidestBytes;

// An odd number of units, so that eight neighbouring lines start in different banks. Fragments of
// tf32 along the side are eight words of each of four lines, which are two units apart instead.
int64_t PitchFor(int64_t length, int axis, int bytes) {
  const bool has_word_reads = axis == kSide && bytes == 4;
  return (length * bytes | kWidestBytes * (has_word_reads ? 2 : 1)) / bytes;
}

// Lines of two or four units that are stored at once must lie as many apart to share no bank.
Affine Spread(const Affine& line, int64_t units) {
  const int64_t together = kUnits / units;
  return line / kUnits * kUnits + line % together * units + line / together % units;
}

}  // namespace

int Matrix::LoadedAxis(AffineContext& context) const {
  const Position any = {context.Variable(0, sizes[0] - 1), context.Variable(0, sizes[1] - 1)};
  Accesses accesses(context, given);
  accesses.Add(op, index(any));
  int axis = kDepth;
  int64_t most_bytes = 0;
  for (const auto& [array, offset] : accesses.places()) {
    if (array == nullptr || !array->is(Opcode::kParameter)) continue;
    if (array->shape().byte_size() <= most_bytes) continue;
    most_bytes = array->shape().byte_size();
    const int64_t side = std::abs(offset.FactorOf(any[kSide]));
    const int64_t depth = std::abs(offset.FactorOf(any[kDepth]));
    axis = side > 0 && (side <= depth || depth == 0) ? kSide : kDepth;
  }
  return axis;
}

int Matrix::RunAlong(int axis, ElementType type, AffineContext& context) const {
  for (int width = kWidestBytes / ByteWidth(type); width > 1; width /= 2) {
    if (sizes[axis] % width != 0) continue;
    Position any;
    any[axis] = context.Variable(0, sizes[axis] / width - 1) * width + context.Lane(width);
    any[1 - axis] = context.Variable(0, sizes[1 - axis] - 1);
    Accesses accesses(context, given);
    const Index at = index(any);
    accesses.Add(op, at);
    if (accesses.AreWholeVectors()) return width;
  }
  return 1;
}

Panel::Panel(Team& team, ElementType type, Sizes sizes, int axis, int copies)
    : loops_(team.loops()),
      sizes_(sizes),
      axis_(axis),
      pitch_(PitchFor(sizes[axis], axis, ByteWidth(type))),
      array_{team.Shared(type, copies * sizes[1 - axis] * pitch_), kWidestBytes} {}

Panel Panel::Copy(const Affine& number) const {
  Panel copy = *this;
  copy.start_ = number * (sizes_[1 - axis_] * pitch_);
  return copy;
}

Affine Panel::Offset(const Position& position) const {
  return start_ + position[1 - axis_] * pitch_ + position[axis_];
}

Value Panel::Load(const Position& first, int count) const {
  return array_.LoadBits(loops_, Offset(first) + loops_.context().Lane(count));
}

void Panel::Store(const Position& first, Value bits) const {
  array_.StoreBits(loops_, Offset(first) + loops_.context().Lane(bits.lanes()), bits);
}

Value Panel::Address(const Position& position) const {
  return loops_.Address(array_.buffer, Offset(position));
}

Deal::Deal(Team& team, const Panel& panel, int widest) : axis_(panel.axis()) {
  const int64_t length = panel.sizes()[axis_], lines = panel.sizes()[1 - axis_];
  width_ = static_cast<int>(std::clamp<int64_t>(length * lines / team.threads(), 1, widest));
  along_ = std::min<int64_t>(length / width_, team.threads());
  across_ = std::min(team.threads() / along_, lines);
  rounds_along_ = length / width_ / along_;
  rounds_ = rounds_along_ * lines / across_;
  const int64_t units = length * panel.bytes() / kWidestBytes;
  const Affine line = team.thread() / along_ % across_;
  first_[axis_] = team.loops().Opaque(team.thread() % along_);
  first_[1 - axis_] =
      team.loops().Opaque(units < kUnits && across_ >= kUnits ? Spread(line, units) : line);
  has_own_ = Affine(along_ * across_ - 1) - team.thread();
}

Position Deal::At(const Affine& round) const {
  Position position;
  position[axis_] = (first_[axis_] + round % rounds_along_ * along_) * width_;
  position[1 - axis_] = first_[1 - axis_] + round / rounds_along_ * across_;
  return position;
}

Loader::Loader(Team& team, const Matrix& matrix, const Panel& panel, ElementType type, bool is_tf32)
    : team_(team),
      matrix_(matrix),
      panel_(panel),
      type_(type),
      is_tf32_(is_tf32),
      deal_(team, panel, matrix.RunAlong(panel.axis(), type, team.loops().context())) {}

void Loader::Aim(const Affine& first_side) {
  const int width = panel_.axis() == kSide ? deal_.width() : 1;
  sides_.clear();
  for (int64_t round = 0; round < deal_.rounds(); ++round) {
    const Affine wanted = (first_side + deal_.At(round)[kSide]) / width;
    const bool repeats = round > 0 && deal_.At(round)[kSide] == deal_.At(round - 1)[kSide];
    sides_.push_back(repeats ? sides_.back()
                             : team_.loops().Min(wanted, matrix_.sizes[kSide] / width - 1) * width);
  }
}

Values Loader::Fetch(const Affine& first_depth) const {
  Loops& loops = team_.loops();
  Values share;
  for (int64_t round = 0; round < deal_.rounds(); ++round) {
    Position position = {sides_[round], first_depth + deal_.At(round)[kDepth]};
    const Conditions inside = {Affine(matrix_.sizes[kDepth] - 1) - position[kDepth]};
    position[panel_.axis()] = position[panel_.axis()] + loops.context().Lane(deal_.width());
    const auto evaluate = [&] { return Values{Bits(matrix_.op, matrix_.index(position))}; };
    share.push_back(loops.Where(inside, evaluate, {Zeros()})[0]);
  }
  return share;
}

void Loader::Put(const Values& share, const Affine& copy) const {
  team_.loops().If(deal_.has_own(), [&] {
    for (int64_t round = 0; round < deal_.rounds(); ++round)
      panel_.Copy(copy).Store(deal_.At(round), share[round]);
  });
}

Value Loader::Zeros() const {
  return Splat(team_.code().Integer(codegen::MemoryScalar(type_), 0), deal_.width());
}

// It converts below the ops that move data, so that narrow floats are not decoded on their way.
Value Loader::Bits(const HloInstruction& op, const Index& index) const {
  Generator& generator = team_.generator();
  if (WidensExactly(op) || (op.is(Opcode::kConvert) && op.type() == type_))
    return Bits(*op.operand(0), index);
  if (!MovesData(op.opcode())) {
    const bool rounds = is_tf32_ && !RoundsToTf32(op);
    return Splat(AsFactor(generator.EvaluateOne(op, index), op.type(), type_, rounds),
                 deal_.width());
  }
  Values bits = {Zeros()};
  const std::vector<ReadCase> cases = generator.Cases(op, index, {});
  for (auto option = cases.rbegin(); option != cases.rend(); ++option) {
    const auto& [operand, at] = option->reads[0];
    const auto read = [&] { return Values{Bits(*op.operand(operand), at)}; };
    bits = team_.loops().Where(option->conditions, read, bits);
  }
  return bits[0];
}

Value AsFactor(Value value, ElementType from, ElementType type, bool is_tf32) {
  value = codegen::Convert(value, from, type);
  return is_tf32 ? nvptx::RoundToTf32(value) : codegen::ToMemory(type, value);
}

}  // namespace kiln::gpu
