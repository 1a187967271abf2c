#include "codegen/loops.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <tuple>
#include <utility>

#include "analysis/lane_patterns.h"
#include "codegen/code/permute.h"
#include "codegen/math/elements.h"
#include "ir/dims.h"

namespace kiln::codegen {
namespace {

// The first number of a cache key.
enum KeyKind : uint8_t { kAtomKey, kTermKey, kAddressKey, kOnceKey };

int64_t Identity(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }

// Sums wrap, so only the total and the atoms have to fit.
Scalar TypeFor(const Affine& expression) {
  const auto fits = [](int64_t min, int64_t max) {
    return std::max(-min, max) < std::numeric_limits<int32_t>::max() / 2;
  };
  if (expression.lanes() == 1 || !fits(expression.min(), expression.max())) return Scalar::kS64;
  for (const auto& [atom, factor] : expression.terms()) {
    if (atom->lanes > 1 && !fits(atom->min, atom->max)) return Scalar::kS64;
  }
  return Scalar::kS32;
}

// Outer loops first, so that each partial sum is invariant in as many loops as it can be.
std::vector<Affine::Term> OutermostFirst(const Affine& expression) {
  std::vector<Affine::Term> terms = expression.terms();
  std::sort(terms.begin(), terms.end(), [](const Affine::Term& a, const Affine::Term& b) {
    return std::tie(a.atom->lanes, a.atom->depth, a.atom->id) <
           std::tie(b.atom->lanes, b.atom->depth, b.atom->id);
  });
  return terms;
}

Value And(Value a, Value b) { return a ? a & b : b; }

Value LoadWindows(Value address, Scalar type, const Windows& windows) {
  Value result;
  const int lanes = static_cast<int>(windows.offsets.size());
  for (int64_t start : windows.starts) {
    const Value window =
        Load(Advance(address, type, address.code().Index(start)), type, windows.width);
    Dims picks, blend = Sequence(0, lanes);
    for (int i = 0; i < lanes; ++i) {
      const int64_t at = windows.offsets[i] - start;
      const bool is_inside = at >= 0 && at < windows.width;
      picks.push_back(is_inside ? at : 0);
      if (is_inside) blend[i] += lanes;
    }
    const Value placed = Shuffle(window, window, picks);
    result = result ? Shuffle(result, placed, blend) : placed;
  }
  return result;
}

}  // namespace

Affine Loops::Name(Value value, int64_t min, int64_t max) {
  Affine variable = context_.Variable(min, max, value.lanes());
  if (!variable.is_constant()) variables_[variable.terms()[0].atom->id] = value;
  return variable;
}

Value Loops::EmitAtom(const Atom& atom) {
  if (atom.kind == Atom::Kind::kVariable) return variables_.at(atom.id);
  if (atom.kind == Atom::Kind::kLane) return code_.Integers(Scalar::kS32, Sequence(0, atom.lanes));
  return Cached({kAtomKey, atom.id}, [&]() -> Values {
    // Unsigned division is cheaper, and rounds down once the dividend is made positive.
    const int64_t bias = std::min<int64_t>(atom.min, 0);
    const Affine positive = atom.dividend - bias * atom.divisor;
    const Value dividend = Emit(positive);
    constexpr int64_t kNarrow = int64_t{1} << 31;
    const bool fits = code_.target().is_gpu && positive.max() < kNarrow;
    const bool narrow = (fits || dividend.type() == Scalar::kS32) && atom.divisor < kNarrow;
    const Scalar type = narrow ? Scalar::kU32 : Scalar::kU64;
    const Value quotient = Cast(dividend, type) / code_.Integer(type, atom.divisor);
    return {Cast(quotient, dividend.type()) + code_.Integer(dividend.type(), bias)};
  })[0];
}

Value Loops::EmitTerm(const Affine::Term& term, Scalar type) {
  return Cached({kTermKey, term.atom->id, term.factor, static_cast<int64_t>(type)},
                [&]() -> Values {
                  return {Cast(EmitAtom(*term.atom), type) * code_.Integer(type, term.factor)};
                })[0];
}

Value Loops::Emit(const Affine& expression) {
  const Scalar type = TypeFor(expression);
  Value sum = code_.Integer(type, expression.constant());
  for (const Affine::Term& term : OutermostFirst(expression)) sum = sum + EmitTerm(term, type);
  return sum;
}

Affine Loops::Min(const Affine& a, const Affine& b) {
  if ((b - a).min() >= 0) return a;
  if ((a - b).min() >= 0) return b;
  return Name(codegen::Min(Emit(a), Emit(b)), std::min(a.min(), b.min()),
              std::min(a.max(), b.max()));
}

Affine Loops::Max(const Affine& a, const Affine& b) {
  if ((b - a).min() >= 0) return b;
  if ((a - b).min() >= 0) return a;
  return Name(codegen::Max(Emit(a), Emit(b)), std::max(a.min(), b.min()),
              std::max(a.max(), b.max()));
}

Affine Loops::Times(const Affine& a, const Affine& b) {
  if (a.is_constant() || b.is_constant())
    return a.is_constant() ? b * a.constant() : a * b.constant();
  return Name(Emit(a) * Emit(b), std::max<int64_t>(a.min(), 0) * std::max<int64_t>(b.min(), 0),
              a.max() * b.max());
}

Affine Loops::Over(const Affine& a, const Affine& b) {
  const Affine divisor = Max(b, 1);
  if (divisor.is_constant()) return a / divisor.constant();
  const bool is_narrow = std::max(a.max(), b.max()) <= std::numeric_limits<uint32_t>::max();
  const Scalar type = is_narrow ? Scalar::kU32 : Scalar::kU64;
  return Name(Cast(Cast(Emit(a), type) / Cast(Emit(divisor), type), Scalar::kS64),
              std::max<int64_t>(a.min(), 0) / divisor.max(), a.max() / divisor.min());
}

Value Loops::Address(const Buffer& buffer, const Affine& uniform_offset) {
  const Scalar type = MemoryScalar(buffer.type);
  const Affine offset = uniform_offset - buffer.origin;
  Value address = buffer.pointer;
  for (const Affine::Term& term : OutermostFirst(offset)) {
    const Dims key = {kAddressKey, Identity(address.handle()), term.atom->id,
                      term.factor * ByteWidth(type)};
    address = Cached(
        key, [&]() -> Values { return {Advance(address, type, EmitTerm(term, Scalar::kS64))}; })[0];
  }
  return Advance(address, type, code_.Index(offset.constant()));
}

Value Loops::Load(const Buffer& buffer, const Affine& offset) {
  return FromMemory(buffer.type, LoadBits(buffer, offset));
}

// Whether all lanes are sure to be within the room.
Value Loops::FitsIn(const Buffer& buffer, const Affine& offset) {
  return Compare(Comparison::kLt, Emit(offset.Uniform() + offset.Varying().max()),
                 Emit(*buffer.room));
}

Value Loops::LoadBits(const Buffer& buffer, const Affine& offset) {
  const Scalar type = MemoryScalar(buffer.type);
  if (buffer.room) {
    const auto load = [&] {
      return Values{LoadBits({buffer.pointer, buffer.type, buffer.origin}, offset)};
    };
    const Value zero = Splat(code_.Integer(type, 0), offset.lanes());
    const auto load_some = [&] {
      return offset.lanes() == 1 ? Values{zero} : Where({*buffer.room - 1 - offset}, load, {zero});
    };
    return code_.IfElse(
        FitsIn(buffer, offset), [&] { return InScope(mask_, load); },
        [&] { return InScope(mask_, load_some); })[0];
  }
  const Value address = Address(buffer, offset.Uniform());
  // Some lane is active, and they all agree on this offset, so it is in bounds.
  if (offset.lanes() == 1) return codegen::Load(address, type);
  if (IsContiguous(offset)) return codegen::Load(address, type, offset.lanes(), mask_);
  Values registers;
  for (const Windows& windows :
       mask_ ? std::vector<Windows>()
             : WindowsOf(offset, std::max(4 * native_lanes() / std::max(ByteWidth(type), 2), 1)))
    registers.push_back(LoadWindows(address, type, windows));
  if (!registers.empty()) return Concatenate(registers);
  // With every lane active and no quotient, the bounds are offsets that could be read.
  const Affine varying = offset.Varying();
  const int64_t span = varying.max() - varying.min() + 1;
  if (!mask_ && varying.QuotientCount() == 0 &&
      IsSmallTable(code_.target(), type, span, offset.lanes())) {
    return LookUp(Advance(address, type, code_.Index(varying.min())), type, static_cast<int>(span),
                  Emit(varying - varying.min()));
  }
  return Gather(address, type, Emit(varying), mask_);
}

void Loops::Store(const Buffer& buffer, const Affine& offset, Value value) {
  StoreBits(buffer, offset, Splat(ToMemory(buffer.type, value), offset.lanes()));
}

void Loops::StoreBits(const Buffer& buffer, const Affine& offset, Value bits) {
  const Value address = Address(buffer, offset.Uniform());
  if (buffer.room) {
    const Value fits = FitsIn(buffer, offset);
    If(fits, [&] { StoreBits({buffer.pointer, buffer.type, buffer.origin}, offset, bits); });
    if (offset.lanes() == 1) return;
    return If(~fits, [&] {
      const Buffer lanes = {code_.Allocate(offset.lanes() * ByteWidth(buffer.type)), buffer.type};
      const Buffer offsets = {code_.Allocate(offset.lanes() * sizeof(int64_t)), ElementType::kS64};
      codegen::Store(lanes.pointer, bits);
      codegen::Store(offsets.pointer, Cast(Emit(offset), Scalar::kS64));
      code_.For(code_.Index(0), code_.Index(offset.lanes()), 1, {}, [&](Value i, const Values&) {
        Forgetting([&] {
          const Affine lane = Name(i, 0, offset.lanes() - 1);
          StoreBits(buffer, Name(Load(offsets, lane), offset.min(), offset.max()),
                    LoadBits(lanes, lane));
        });
        return Values{};
      });
    });
  }
  if (offset.lanes() == 1 || IsContiguous(offset)) return codegen::Store(address, bits);
  Scatter(address, Emit(offset.Varying()), bits);
}

Values Loops::For(const Affine& begin, const Affine& end, const Values& carried,
                  const std::function<Values(const Affine&, const Values&)>& body) {
  const Affine trips = end - begin;
  if (trips.max() <= 0 || begin.min() >= end.max()) return carried;
  if (trips.is_constant() && trips.constant() <= unrolled_trips_) {
    const int64_t allowance = std::exchange(unrolled_trips_, unrolled_trips_ / trips.constant());
    Values values = carried;
    for (int64_t i = 0; i < trips.constant(); ++i) values = body(begin + i, values);
    unrolled_trips_ = allowance;
    return values;
  }
  return code_.For(Emit(begin), Emit(end), 1, carried, [&](Value i, const Values& values) {
    return InScope(mask_, [&] { return body(Name(i, begin.min(), end.max() - 1), values); });
  });
}

void Loops::For(const Affine& begin, const Affine& end,
                const std::function<void(const Affine&)>& body) {
  For(begin, end, {}, [&](const Affine& i, const Values&) {
    body(i);
    return Values{};
  });
}

void Loops::ForEach(const Dims& sizes, const std::function<void(const Index&)>& body) {
  if (sizes.empty()) return body({});
  ForEach(Dims(sizes.begin(), sizes.end() - 1), [&](const Index& outer) {
    For(0, sizes.back(), [&](const Affine& i) { body(Join(outer, Index{i})); });
  });
}

void Loops::ForSteps(const Affine& begin, const Affine& end, int64_t size, int width,
                     const std::function<void(const Affine&, int)>& body) {
  const int64_t whole = size / width;
  const int rest = static_cast<int>(size % width);
  For(begin, Min(end, whole), [&](const Affine& step) { body(step * width, width); });
  if (rest != 0) If(end - whole - 1, [&] { body(whole * width, rest); });
}

void Loops::If(Value condition, const std::function<void()>& body) {
  code_.If(condition, [&] { Forgetting(body); });
}

void Loops::If(const Affine& not_negative, const std::function<void()>& body) {
  if (not_negative.max() < 0) return;
  if (not_negative.min() >= 0) return body();
  If(Compare(Comparison::kGe, Emit(not_negative), code_.Index(0)), body);
}

Values Loops::Where(const Conditions& conditions, const std::function<Values()>& body,
                    const Values& otherwise) {
  Value holds;
  for (const Affine& condition : conditions) {
    if (condition.max() < 0) return otherwise;
    const auto implies = [&](const Affine& fact) { return (condition - fact).min() >= 0; };
    if (condition.min() >= 0 || std::ranges::any_of(facts_, implies)) continue;
    const Value value = Emit(condition);
    holds = And(holds, Compare(Comparison::kGe, value, code_.Integer(value.type(), 0)));
  }
  if (!holds) return body();
  const auto skip = [&] { return otherwise; };
  if (holds.lanes() == 1) return code_.IfElse(holds, [&] { return InScope(mask_, body); }, skip);

  const Value active = And(mask_, holds);
  const auto blend = [&] {
    Values values = InScope(active, body);
    for (size_t i = 0; i < values.size(); ++i) values[i] = Select(holds, values[i], otherwise[i]);
    return values;
  };
  return code_.IfElse(Any(active), blend, skip);
}

Values Loops::Assuming(const Conditions& facts, const std::function<Values()>& body) {
  const Conditions before = std::exchange(facts_, Join(facts_, facts));
  Values values = body();
  facts_ = before;
  return values;
}

Values Loops::InScope(Value mask, const std::function<Values()>& body) {
  const size_t known = cached_in_order_.size();
  std::swap(mask, mask_);
  Values values = body();
  mask_ = mask;
  for (; cached_in_order_.size() > known; cached_in_order_.pop_back()) {
    cache_.erase(cached_in_order_.back());
  }
  return values;
}

void Loops::Forgetting(const std::function<void()>& body) {
  InScope(mask_, [&] {
    body();
    return Values{};
  });
}

Values Loops::Cached(Dims key, const std::function<Values()>& compute) {
  if (auto found = cache_.find(key); found != cache_.end()) return found->second;
  Values values = compute();
  cached_in_order_.push_back(cache_.emplace(std::move(key), values).first);
  return values;
}

Values Loops::Once(const void* owner, Dims key, const std::function<Values()>& compute) {
  key.insert(key.begin(), {kOnceKey, Identity(owner), Identity(mask_.handle())});
  return Cached(std::move(key), compute);
}

}  // namespace kiln::codegen
