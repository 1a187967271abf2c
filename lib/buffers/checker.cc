// A value is intact if nothing has written to its bytes since it was born.
//
// One pass over a loop proves all its iterations, by induction. The body and the condition read
// nothing but constants and the state, and each must leave the whole state intact, in the very
// bytes where it found it. So what holds before the first iteration holds before the next.
#include "buffers/checker.h"

#include <map>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "analysis/views.h"
#include "ir/status.h"

namespace kiln {
namespace {

using Space = BufferSlice::Space;

// An array, where it is, and the time since which it has been there.
struct Array {
  BufferSlice slice;
  int64_t born = 0;
};
using Arrays = std::vector<Array>;

// When each byte of one allocation was last written, and by what.
class WriteLog {
 public:
  struct Write {
    int64_t time = 0;
    const HloInstruction* writer = nullptr;
  };

  Write Latest(const BufferSlice& slice) const {
    Write latest;
    for (auto it = std::prev(runs_.upper_bound(slice.offset));
         it != runs_.end() && it->first < slice.offset + slice.size; ++it) {
      if (it->second.time > latest.time) latest = it->second;
    }
    return latest;
  }

  void Record(const BufferSlice& slice, const Write& write) {
    const int64_t end = slice.offset + slice.size;
    const Write beyond = std::prev(runs_.upper_bound(end))->second;
    runs_.erase(runs_.lower_bound(slice.offset), runs_.upper_bound(end));
    runs_[slice.offset] = write;
    runs_[end] = beyond;
  }

 private:
  std::map<int64_t, Write> runs_ = {{0, Write{0, nullptr}}};  // By the offset where each starts.
};

class Checker {
 public:
  Checker(const HloModule& module, const MemoryPlan& plan) : module_(module), plan_(plan) {}

  absl::Status Run() {
    Arrays arguments;
    for (const Shape& shape : module_.result_shape().Leaves()) {
      results_.push_back({{Space::kResult, std::ssize(results_), 0, shape.byte_size()}});
    }
    for (const Shape& shape : Shape::Tuple(module_.parameter_shapes()).Leaves()) {
      arguments.push_back({{Space::kArgument, std::ssize(arguments), 0, shape.byte_size()}});
    }
    for (const MemoryPlan::Alias& alias : plan_.aliases) {
      arguments[alias.argument] = results_[alias.result];
    }
    return Call(*module_.entry(), arguments, &results_);
  }

 private:
  // The arrays of each instruction that has run so far in one computation.
  struct Scope {
    absl::flat_hash_map<const HloInstruction*, Arrays> arrays;
    absl::flat_hash_map<const HloInstruction*, std::vector<int64_t>> leaf_starts;
  };

  // Replays `callee` on intact `arguments`. It must leave its result in `results`, if not null.
  absl::Status Call(const HloComputation& callee, std::span<const Array> arguments,
                    const Arrays* results) {
    Scope scope;
    for (const HloInstruction* parameter : callee.parameters()) {
      for (int64_t i = LeafCount(parameter->shape()); i > 0; --i) {
        scope.arrays[parameter].push_back({arguments.front().slice, now_});
        arguments = arguments.subspan(1);
      }
    }
    const std::vector<HloInstruction*>& schedule = callee.schedule();
    if (std::ssize(schedule) != callee.instruction_count()) {
      return Internal(callee.name(), " has no complete schedule");
    }
    for (const HloInstruction* op : schedule) {
      KILN_ASSIGN_OR_RETURN(Arrays arrays, Replay(*op, scope));
      scope.arrays[op] = std::move(arrays);
    }
    const HloInstruction& root = *callee.root();
    KILN_RETURN_IF_ERROR(CheckIntact(root, scope.arrays[&root]));
    if (results == nullptr) return absl::OkStatus();
    return CheckSamePlace(root, scope.arrays[&root], *results, "where the caller expects it");
  }

  absl::StatusOr<Arrays> Replay(const HloInstruction& op, Scope& scope) {
    for (const HloInstruction* operand : op.operands()) {
      if (!scope.arrays.contains(operand)) return At(op, Internal("it runs before its operand"));
    }
    KILN_ASSIGN_OR_RETURN(Arrays planned, Planned(op));
    switch (op.opcode()) {
      case Opcode::kConstant:
        KILN_RETURN_IF_ERROR(CheckConstant(op, planned[0].slice));
        return planned;
      case Opcode::kParameter:
      case Opcode::kTuple:
      case Opcode::kGetTupleElement:
      case Opcode::kBitcast:
      case Opcode::kSlice: {
        Arrays named = Named(op, scope);
        KILN_RETURN_IF_ERROR(CheckSamePlace(op, planned, named, "where the bytes it names are"));
        return named;
      }
      case Opcode::kWhile:
      case Opcode::kConditional:
      case Opcode::kCall:
        KILN_RETURN_IF_ERROR(ReplayControlFlow(op, Operands(op, scope), planned));
        break;
      default:
        KILN_RETURN_IF_ERROR(ReplayWrite(op, scope, planned));
    }
    for (Array& array : planned) array.born = now_;
    return planned;
  }

  absl::StatusOr<Arrays> Planned(const HloInstruction& op) const {
    const auto found = plan_.slices.find(&op);
    const std::vector<Shape> shapes = op.shape().Leaves();
    if (found == plan_.slices.end() || found->second.size() != shapes.size()) {
      return At(op, Internal("it lacks a slice"));
    }
    Arrays arrays;
    for (const BufferSlice& slice : found->second) {
      if (slice.offset < 0 || slice.size != shapes[arrays.size()].byte_size()) {
        return At(op, Internal(ToString(slice), " does not fit its shape"));
      }
      arrays.push_back({slice});
    }
    return arrays;
  }

  static Arrays Operands(const HloInstruction& op, Scope& scope) {
    Arrays all;
    for (const HloInstruction* operand : op.operands()) {
      const Arrays& arrays = scope.arrays[operand];
      all.insert(all.end(), arrays.begin(), arrays.end());
    }
    return all;
  }

  static Arrays Named(const HloInstruction& op, Scope& scope) {
    if (op.is(Opcode::kParameter)) return scope.arrays[&op];
    if (op.is(Opcode::kGetTupleElement)) {
      std::vector<int64_t>& starts = scope.leaf_starts[op.operand(0)];
      if (starts.empty()) starts = LeafStarts(op.operand(0)->shape());
      const auto first = scope.arrays[op.operand(0)].begin();
      const int64_t index = op.attrs<IndexAttrs>().index;
      return Arrays(first + starts[index], first + starts[index + 1]);
    }
    Arrays arrays = Operands(op, scope);
    if (op.is(Opcode::kSlice)) {
      arrays[0].slice.offset += *ContiguousOffset(op);
      arrays[0].slice.size = op.shape().byte_size();
    }
    return arrays;
  }

  absl::Status ReplayControlFlow(const HloInstruction& op, const Arrays& inputs,
                                 const Arrays& results) {
    KILN_RETURN_IF_ERROR(CheckIntact(op, inputs));
    if (op.is(Opcode::kWhile)) {
      KILN_RETURN_IF_ERROR(CheckSamePlace(op, results, inputs, "where its operand is"));
      KILN_RETURN_IF_ERROR(Call(*op.callee(1), inputs, nullptr));
      KILN_RETURN_IF_ERROR(CheckIntact(op, inputs));
    }
    if (!op.is(Opcode::kConditional)) return Call(*op.callee(), inputs, &results);
    // Each branch's arguments are born anew, so it does not see what other branches wrote. What
    // follows the conditional sees the writes of them all.
    std::span<const Array> rest = inputs;
    for (size_t branch = 0; branch < op.callees().size(); ++branch) {
      rest = rest.subspan(LeafCount(op.operand(branch)->shape()));
      KILN_RETURN_IF_ERROR(Call(*op.callee(branch), rest, &results));
    }
    return absl::OkStatus();
  }

  absl::Status ReplayWrite(const HloInstruction& op, Scope& scope, const Arrays& results) {
    KILN_RETURN_IF_ERROR(CheckIntact(op, Operands(op, scope)));
    ++now_;
    for (const Array& result : results) KILN_RETURN_IF_ERROR(Write(op, result.slice));

    std::vector<bool> may_be_lost(op.operand_count());
    auto is_shared = [&](const BufferPair& pair) {
      return IsSamePlace(results[pair.result], scope.arrays[op.operand(pair.operand)][0]);
    };
    const auto* fusion = op.attrs_if<FusionAttrs>();
    const auto* custom_call = op.attrs_if<CustomCallAttrs>();
    if (fusion != nullptr || custom_call != nullptr) {
      for (const BufferPair& pair : fusion != nullptr ? fusion->in_place : custom_call->in_place) {
        if (!is_shared(pair)) return At(op, Internal("it is not where the operand it updates is"));
        may_be_lost[pair.operand] = true;
      }
    }
    if (fusion != nullptr) {
      for (const BufferPair& pair : fusion->may_overwrite) {
        if (is_shared(pair)) may_be_lost[pair.operand] = true;
      }
    }
    for (int64_t i = 0; i < op.operand_count(); ++i) {
      if (!may_be_lost[i] && !CheckIntact(op, scope.arrays[op.operand(i)]).ok()) {
        return At(op, Internal("it overwrites operand ", i, " while reading it"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Write(const HloInstruction& op, const BufferSlice& slice) {
    if (slice.size == 0) return absl::OkStatus();
    int64_t writable = 0;
    if (slice.space == Space::kArena && slice.index == 0) writable = plan_.arena_bytes;
    if (slice.space == Space::kResult && slice.index >= 0 && slice.index < std::ssize(results_)) {
      writable = results_[slice.index].slice.size;
    }
    if (slice.offset + slice.size > writable) {
      return At(op, Internal("it writes ", ToString(slice), ", which is not writable"));
    }
    WriteLog& log = logs_[{slice.space, slice.index}];
    if (log.Latest(slice).time == now_) return At(op, Internal("two of its results overlap"));
    log.Record(slice, {now_, &op});
    return absl::OkStatus();
  }

  absl::Status CheckConstant(const HloInstruction& op, const BufferSlice& slice) const {
    if (slice.size == 0) return absl::OkStatus();
    if (slice.space == Space::kConstant && slice.offset == 0 && slice.index >= 0 &&
        slice.index < std::ssize(plan_.constants)) {
      const Literal& stored = plan_.constants[slice.index];
      if (stored.shape().byte_size() == slice.size &&
          stored.Reinterpret(op.shape()) == op.attrs<ConstantAttrs>().literal) {
        return absl::OkStatus();
      }
    }
    return At(op, Internal(ToString(slice), " does not hold its value"));
  }

  absl::Status CheckIntact(const HloInstruction& reader, const Arrays& arrays) const {
    for (const auto& [slice, born] : arrays) {
      const auto log = logs_.find({slice.space, slice.index});
      if (slice.size == 0 || log == logs_.end()) continue;
      const WriteLog::Write latest = log->second.Latest(slice);
      if (latest.time > born) {
        return At(reader, Internal("it needs ", ToString(slice), ", which %", latest.writer->name(),
                                   " has overwritten"));
      }
    }
    return absl::OkStatus();
  }

  static bool IsSamePlace(const Array& a, const Array& b) {
    return a.slice == b.slice || (a.slice.size == 0 && b.slice.size == 0);
  }

  static absl::Status CheckSamePlace(const HloInstruction& op, const Arrays& actual,
                                     const Arrays& expected, const char* where) {
    for (size_t i = 0; i < actual.size(); ++i) {
      if (IsSamePlace(actual[i], expected[i])) continue;
      return At(op, Internal("leaf ", i, " is in ", ToString(actual[i].slice), ", not in ",
                             ToString(expected[i].slice), ", ", where));
    }
    return absl::OkStatus();
  }

  const HloModule& module_;
  const MemoryPlan& plan_;
  Arrays results_;
  int64_t now_ = 0;
  absl::flat_hash_map<std::pair<Space, int64_t>, WriteLog> logs_;
};

}  // namespace

absl::Status CheckPlan(const HloModule& module, const MemoryPlan& plan) {
  return Checker(module, plan).Run();
}

}  // namespace kiln
