// Sorts short rows that lie side by side, with a lane for each. Only neighbours change places, in
// turn at the even and at the odd boundaries, and so ties keep their order.
#include <algorithm>

#include "codegen/code/primitives.h"
#include "cpu/routines/sort/kernels.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

// `state` has `width` values for each place, of which the first are its `words`.
Values ExchangeNeighbours(Values state, size_t width, size_t words) {
  for (size_t start : {size_t{0}, width}) {
    for (size_t a = start, b = a + width; b < state.size(); a += 2 * width, b += 2 * width) {
      Value swaps = state[b + words - 1] < state[a + words - 1];
      for (size_t w = words - 1; w-- > 0;) {
        swaps = (state[b + w] < state[a + w]) | (Equal(state[b + w], state[a + w]) & swaps);
      }
      for (size_t i = 0; i < width; ++i) {
        const Value first = Select(swaps, state[b + i], state[a + i]);
        state[b + i] = Select(swaps, state[a + i], state[b + i]);
        state[a + i] = first;
      }
    }
  }
  return state;
}

}  // namespace

void EmitSortColumns(Loops& loops, const SortKernel& kernel, Tasks& tasks) {
  Code& code = loops.code();
  const SortSpec& spec = kernel.spec;
  const bool is_wide = std::ranges::any_of(spec.keys, [](auto& key) { return KeyBits(key) > 32; });
  const auto lanes =
      static_cast<int>(std::min<int64_t>(loops.native_lanes() / (is_wide ? 2 : 1), spec.rows));
  // A plain key without ties needs no element beside it.
  const std::optional<PlainKey> plain = spec.PlainItem();
  const bool keys_suffice = plain && !plain->has_ties;
  const int64_t blocks = CeilDiv(spec.rows, lanes);
  const auto cycles = static_cast<double>(blocks * spec.length * spec.length);

  const auto sort_block = [&](const Affine& block) {
    const Value first = Min(loops.Emit(block * lanes), code.Index(spec.rows - lanes));
    Values operands, state;
    for (const Buffer& operand : kernel.operands) operands.push_back(loops.Address(operand, 0));
    size_t words = 0;
    for (int64_t place = 0; place < spec.length; ++place) {
      const Values elements = LoadElements(spec, operands, first + place * spec.rows, lanes,
                                           code.Integer(Scalar::kS32, place));
      const Values keys = WordsOf(spec, elements);
      words = keys.size();
      for (Value word : keys) state.push_back(FlipSign(word));
      if (!keys_suffice) state = Join(std::move(state), Pick(elements, spec.results));
    }
    const size_t width = state.size() / spec.length;
    state =
        code.For(code.Index(0), code.Index(spec.length), 2, state,
                 [&](Value, const Values& now) { return ExchangeNeighbours(now, width, words); });
    for (int64_t place = 0; place < spec.kept; ++place) {
      for (size_t i = 0; i < kernel.results.size(); ++i) {
        const Value element =
            keys_suffice ? PlainElements(spec, state[place]) : state[place * width + words + i];
        Store(Advance(loops.Address(kernel.results[i], place * spec.rows), element.type(), first),
              element);
      }
    }
  };
  // Up to the last row that is needed.
  const LiveBox rows = kernel.Rows(loops);
  Index last;
  for (const Affine& end : rows.ends) last.push_back(end - 1);
  const Affine needed = loops.Clamp(Linearize(last, rows.dims) + 1, spec.rows);
  tasks.Share((needed + (lanes - 1)) / lanes, cycles, sort_block,
              Portion().Times(loops, needed, spec.rows));
}

}  // namespace kiln::cpu
