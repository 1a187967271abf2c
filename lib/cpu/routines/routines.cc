#include "cpu/routines/routines.h"

#include "cpu/routines/attention/form.h"
#include "cpu/routines/blank.h"
#include "cpu/routines/fft/emit.h"
#include "cpu/routines/fft/step.h"
#include "cpu/routines/matrices/emit.h"
#include "cpu/routines/sort/sort.h"
#include "cpu/routines/sparse_product.h"

namespace kiln::cpu {

Routine RoutineFor(const HloInstruction& op) {
  for (const auto find :
       {BlankRoutineFor, SortRoutineFor, SparseProductFor, matrices::MatrixRoutineFor}) {
    if (const Routine routine = find(op)) return routine;
  }
  return FftStep::Of(op) ? EmitFftStep : nullptr;
}

bool IsRoutine(const HloInstruction& op) {
  return RoutineFor(op) != nullptr || IsAttentionStep(op);
}

}  // namespace kiln::cpu
