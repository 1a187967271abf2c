// Random programs whose results do not depend on the freedoms that a compiler has.
//
// Every float that feeds another op is a whole number, small enough that any order of summation,
// fused multiply-adds and wider intermediates all give exactly the same value. Integers wrap, so
// they may be anything. Only the sign of a zero is left open, and nothing is allowed to observe it.
// NaNs live only within patterns that give whole numbers, such as an argmax.
// Ops that must round, such as a softmax, come last and carry a bound on their error.
#ifndef KILN_TEST_GENERATOR_GENERATOR_H_
#define KILN_TEST_GENERATOR_GENERATOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kiln/compiler.h"

namespace kiln::generator {

// An element may be off by absolute + relative * |expected|.
struct Tolerance {
  double absolute = 0, relative = 0;
};

struct Program {
  std::unique_ptr<HloModule> module;
  std::vector<Literal> arguments;
  // By name, the arrays of the entry that can be compared. The result is a tuple of some of them.
  std::map<std::string, Tolerance> tolerances;
  CompileOptions compile;
  RunOptions run;
};

// With `aliasing`, every program has control flow and aliases or donors, and many more updates.
Program Generate(uint64_t seed, bool aliasing = false);

}  // namespace kiln::generator

#endif  // KILN_TEST_GENERATOR_GENERATOR_H_
