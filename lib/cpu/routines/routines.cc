#include "cpu/routines/routines.h"

#include "cpu/routines/fft/emit.h"
#include "cpu/routines/fft/step.h"
#include "cpu/routines/matrices/emit.h"
#include "cpu/routines/sort/sort.h"

namespace kiln::cpu {

Routine RoutineFor(const HloInstruction& op) {
  if (const Routine sort = SortRoutineFor(op)) return sort;
  return FftStep::Of(op) ? EmitFftStep : matrices::MatrixRoutineFor(op);
}

}  // namespace kiln::cpu
