// Control flow and memory access in terms of affine indices.
#ifndef KILN_CODEGEN_LOOPS_H_
#define KILN_CODEGEN_LOOPS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "analysis/affine.h"
#include "analysis/index_map.h"
#include "codegen/code/code.h"

namespace kiln::codegen {

// An array, or the part of one that starts at offset `origin`.
struct Buffer {
  Value pointer;
  ElementType type = ElementType::kU8;
  Affine origin;
  // If set, there is no memory from this offset on. Loads there give 0, and stores do nothing.
  std::optional<Affine> room;
};

// Emits the body of one function. It knows the value of each variable, which lanes are active, and
// what has already been computed on the way to the current point.
class Loops {
 public:
  explicit Loops(Code& code) : code_(code) {}

  Code& code() const { return code_; }
  int native_lanes() const { return code_.target().lanes; }
  AffineContext& context() { return context_; }
  bool all_lanes_active() const { return !mask_; }

  // A variable for an integer that is known to lie within inclusive bounds.
  Affine Name(Value value, int64_t min, int64_t max);
  // The same value as one variable, or as a constant.
  Affine Opaque(const Affine& value) { return Name(Emit(value), value.min(), value.max()); }
  // kS64, or kS32 for a vector whose values allow it.
  Value Emit(const Affine& expression);
  // Arithmetic that need not be affine. It adds no code where bounds or constants decide it.
  Affine Min(const Affine& a, const Affine& b);
  Affine Max(const Affine& a, const Affine& b);
  Affine Clamp(const Affine& a, const Affine& most) { return Min(Max(a, 0), most); }
  // Neither may be negative, and a divisor of 0 counts as 1.
  Affine Times(const Affine& a, const Affine& b);
  Affine Over(const Affine& a, const Affine& b);
  Affine OverRoundingUp(const Affine& a, const Affine& b) { return Over(a + Max(b, 1) - 1, b); }

  Value Address(const Buffer& buffer, const Affine& uniform_offset);
  // These take and give registers, in the sense of elements.h. Loads obey the active lanes.
  Value Load(const Buffer& buffer, const Affine& offset);
  void Store(const Buffer& buffer, const Affine& offset, Value value);
  // The same, but in the type that memory has.
  Value LoadBits(const Buffer& buffer, const Affine& offset);
  void StoreBits(const Buffer& buffer, const Affine& offset, Value bits);

  Values For(const Affine& begin, const Affine& end, const Values& carried,
             const std::function<Values(const Affine& i, const Values& carried)>& body);
  void For(const Affine& begin, const Affine& end, const std::function<void(const Affine&)>& body);
  // A nest with one loop for each size.
  void ForEach(const Dims& sizes, const std::function<void(const Index&)>& body);
  // Steps `begin` to `end` of the CeilDiv(size, width) that cover `size` elements. The last may be
  // narrower than `width`.
  void ForSteps(const Affine& begin, const Affine& end, int64_t size, int width,
                const std::function<void(const Affine& first, int count)>& body);

  void If(Value condition, const std::function<void()>& body);
  void If(const Affine& not_negative, const std::function<void()>& body);
  // What `body` gives in the lanes where the conditions hold, and `otherwise` in the rest. The body
  // runs with only those lanes active, and not at all if there are none.
  Values Where(const Conditions& conditions, const std::function<Values()>& body,
               const Values& otherwise);
  // Runs `body`, in which Where takes it that none of `facts` is negative.
  Values Assuming(const Conditions& facts, const std::function<Values()>& body);
  // Runs `body`, which starts a vector loop of its own, with every lane active.
  Values WithAllLanes(const std::function<Values()>& body) { return InScope({}, body); }

  // What `compute` gave for this owner and key, under the same active lanes, at a point that every
  // path to here has passed; otherwise it runs now.
  Values Once(const void* owner, Dims key, const std::function<Values()>& compute);
  // From now on, loops of up to this many trips in all are unrolled.
  void UnrollUpTo(int64_t trips) { unrolled_trips_ = trips; }
  bool Unrolls(int64_t trips) const { return trips <= unrolled_trips_; }
  // Runs `body`, and then forgets what it computed.
  void Forgetting(const std::function<void()>& body);

 private:
  Values InScope(Value mask, const std::function<Values()>& body);
  Values Cached(Dims key, const std::function<Values()>& compute);
  Value FitsIn(const Buffer& buffer, const Affine& offset);
  Value EmitAtom(const Atom& atom);
  Value EmitTerm(const Affine::Term& term, Scalar type);

  Code& code_;
  AffineContext context_;
  std::map<int64_t, Value> variables_;
  Value mask_;
  Conditions facts_;
  int64_t unrolled_trips_ = 1;
  std::map<Dims, Values> cache_;
  std::vector<std::map<Dims, Values>::iterator> cached_in_order_;
};

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_LOOPS_H_
