#include "cpu/routines/matrices/emit.h"

#include <algorithm>

#include "codegen/math/elements.h"
#include "cpu/routines/matrices/call.h"

namespace kiln::cpu::matrices {
namespace {

class CallEmitter {
 public:
  CallEmitter(Loops& loops, const MatrixCall& call, const std::vector<Buffer>& operands,
              const std::vector<Buffer>& results, Tasks& tasks)
      : loops_(loops),
        code_(loops.code()),
        call_(call),
        p_(call.problem),
        algorithm_(call.describe(p_)),
        operands_(operands),
        results_(results),
        tasks_(tasks) {}

  void EmitWhole() {
    const int64_t register_lanes = MachineOf(loops_).vector_bytes / (p_.is_double ? 8 : 4);
    const double cycles = CyclesPerGroup(p_, algorithm_, register_lanes) * p_.groups;
    tasks_.Share(p_.groups, cycles, [&](const Affine& group) {
      Piece piece = PieceOf(group);
      for (const Phase& phase : algorithm_.phases) {
        Repeat(code_.Index(phase.steps), [&](Value step) {
          piece.step = step;
          for (const Stage& stage : phase.stages) {
            Repeat(PiecesAt(stage, step), [&](Value number) {
              piece.number = number;
              stage.emit(p_, piece);
            });
          }
        });
      }
    });
  }

  // The pieces that are left are spread evenly over the tasks.
  void EmitStage() {
    const Phase& phase = algorithm_.phases[call_.phase];
    const Stage& stage = phase.stages[call_.stage];
    const int64_t each = std::min(stage.pieces, static_cast<int64_t>(kMaxTasks));
    const Value given = Cast(loops_.Load(operands_.back(), 0), Scalar::kS64);
    const Value step = AtMost(AtLeast(given, 0), phase.steps - 1), pieces = PiecesAt(stage, step);
    tasks_.Add(p_.groups * each, [&](const Affine& task) {
      Piece piece = PieceOf(task / each);
      piece.step = step;
      const Value share = loops_.Emit(task % each);
      const auto start = [&](Value i) { return (i * pieces + (each - 1)) / code_.Index(each); };
      code_.For(start(share), start(share + 1), 1, [&](Value number) {
        piece.number = number;
        stage.emit(p_, piece);
      });
    });
  }

 private:
  Value PiecesAt(const Stage& stage, Value step) {
    return stage.shrinks ? code_.Index(stage.pieces) - step : code_.Index(stage.pieces);
  }

  // A single trip is no loop, so that what depends on it folds.
  void Repeat(Value count, const std::function<void(Value)>& body) {
    if (KnownInteger(count) == 1) return body(code_.Index(0));
    code_.For(code_.Index(0), count, 1, body);
  }

  Matrix View(const Array& array, const Values& parts) const {
    const Machine& machine = MachineOf(loops_);
    const Scalar type = MemoryScalar(call_.ShapesOf(array)[0].type());
    const Matrix matrix = {
        .re = parts[0],
        .im = parts.size() > 1 ? parts[1] : Value(),
        .type = type,
        .lanes = static_cast<int>(p_.lanes),
        .width = array.width,
        .panel_stride = array.rows * array.width * p_.lanes,
        .row_stride = array.width * p_.lanes,
        .column_stride = p_.lanes,
        .register_lanes = static_cast<int>(machine.vector_bytes / ByteWidth(type)),
        .registers = static_cast<int>(machine.vector_registers)};
    return array.is_transposed ? matrix.InRegisters(1).Transposed() : matrix.InRegisters(1);
  }

  Matrix Scratch(const Array& array) const {
    Values parts;
    for (const Shape& shape : call_.ShapesOf(array))
      parts.push_back(tasks_.Scratch(shape.type(), shape.element_count() / p_.groups).pointer);
    return View(array, parts);
  }

  Piece PieceOf(const Affine& group) const {
    Piece piece;
    piece.scratch = [this](Array::Kind kind, int64_t rows, int64_t width) {
      return Scratch({Array::kWork, kind, rows, width});
    };
    auto operand = operands_.begin(), result = results_.begin();
    for (const Array& array : algorithm_.arrays) {
      Values parts;
      for (const Shape& shape : call_.ShapesOf(array)) {
        const Buffer* buffer = call_.Takes(array) ? &*operand++ : nullptr;
        if (call_.Gives(array)) buffer = &*result++;
        if (buffer != nullptr)
          parts.push_back(loops_.Address(*buffer, group * (shape.element_count() / p_.groups)));
      }
      piece.arrays.push_back(parts.empty() ? Scratch(array) : View(array, parts));
    }
    return piece;
  }

  Loops& loops_;
  Code& code_;
  const MatrixCall& call_;
  const Problem& p_;
  const Algorithm algorithm_;
  const std::vector<Buffer>&operands_, &results_;
  Tasks& tasks_;
};

void EmitCall(Loops& loops, const HloInstruction& op, const std::vector<Buffer>& operands,
              const std::vector<Buffer>& results, Tasks& tasks) {
  const MatrixCall call = AsMatrixCall(op).value();
  CallEmitter emitter(loops, call, operands, results, tasks);
  call.is_whole() ? emitter.EmitWhole() : emitter.EmitStage();
}

}  // namespace

Routine MatrixRoutineFor(const HloInstruction& op) { return AsMatrixCall(op) ? EmitCall : nullptr; }

}  // namespace kiln::cpu::matrices
