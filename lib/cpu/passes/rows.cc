#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/index_map.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/reads.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "passes/fusion/hazards.h"
#include "passes/fusion/outline.h"

namespace kiln::cpu {
namespace {

using Kind = FusionAttrs::Kind;

// The cache that a block of rows is to stay in.
enum class Level : uint8_t { kFirst, kSecond };

struct Group {
  std::vector<HloInstruction*> stages;
  // Every count of rows that works divides this. 0: any does.
  int64_t rows = 0;
  int64_t most_rows = 0;
  // Of the largest array that a stage goes through.
  int64_t bytes = 0;
  int64_t ops = 0;
  bool has_dot = false;
  // Something outside uses a stage. Until then nothing outside depends on the group, so it can grow
  // without making a cycle.
  bool sealed = false;
};

bool IsNarrowDot(const HloInstruction& op) {
  const MatrixSizes sizes = MatrixSizesOf(op);
  return op.is(Opcode::kDot) && sizes.batches > 1 &&
         std::min(sizes.depth, sizes.columns) <= kNarrowSide;
}

bool IsStage(const HloInstruction& op, Level level) {
  const auto* fusion = op.attrs_if<FusionAttrs>();
  if (fusion == nullptr || !op.shape().is_array()) return false;
  if (fusion->kind == Kind::kLoop) return true;
  return level == Level::kSecond &&
         (fusion->kind == Kind::kRow ||
          (fusion->kind == Kind::kContraction && IsNarrowDot(TiledContractionIn(op))));
}

class RowFuser {
 public:
  RowFuser(HloComputation& computation, const Machine& machine, Level level)
      : computation_(computation),
        machine_(machine),
        level_(level),
        group_of_(computation.id_limit(), -1) {}

  bool Run() {
    // An update counts as a user of the stages that read its old value, so no group spans it.
    const Precedence graph = Hazards(computation_).ReadsBeforeUpdates();
    for (HloInstruction* op : PostOrderWithin(graph, computation_)) {
      if (IsStage(*op, level_)) AddStage(*op);
      for (int64_t before : graph.predecessors(op->id())) {
        const int64_t group = group_of_[before];
        if (group >= 0 && group != group_of_[op->id()]) groups_[group].sealed = true;
      }
    }
    std::vector<std::pair<HloInstruction*, HloInstruction*>> replacements;
    for (const Group& group : groups_) {
      if (group.stages.size() > 1) OutlineGroup(group, replacements);
    }
    for (const auto& [stage, replacement] : replacements) stage->ReplaceAllUsesWith(replacement);
    computation_.RemoveDeadInstructions();
    return !replacements.empty();
  }

 private:
  // The most rows for which `stage` reads only its own row of an operand.
  int64_t SharedRows(const HloInstruction& stage, int64_t operand) const {
    const Dims& dims = stage.operand(operand)->dims();
    std::set<int64_t, std::greater<>> candidates;
    for (int64_t rows = 1; int64_t size : dims) {
      candidates.insert(std::gcd(rows *= size, stage.shape().element_count()));
    }
    for (const HloInstruction* fusion :
         {&stage, static_cast<const HloInstruction*>(stage.operand(operand))}) {
      const int64_t inner_rows = fusion->attrs<FusionAttrs>().rows;
      if (inner_rows == 0) continue;
      for (int64_t rows : std::exchange(candidates, {}))
        candidates.insert(std::gcd(rows, inner_rows));
    }
    for (int64_t rows : candidates) {
      if (ReadsOwnRow(stage, rows)[operand] && WritesOwnRow(*stage.operand(operand), rows))
        return rows;
    }
    return 1;
  }

  void AddStage(HloInstruction& stage) {
    Group group = {.stages = {&stage},
                   .most_rows = MostUsefulRows(stage),
                   .bytes = stage.shape().byte_size(),
                   .ops = stage.callee()->instruction_count(),
                   .has_dot = stage.attrs<FusionAttrs>().kind == Kind::kContraction};
    // The open groups that it reads, and in how many rows.
    std::map<int64_t, int64_t> producers;
    for (int64_t i = 0; i < stage.operand_count(); ++i) {
      const int64_t producer = group_of_[stage.operand(i)->id()];
      if (producer < 0 || groups_[producer].sealed) continue;
      producers[producer] = std::gcd(producers[producer], SharedRows(stage, i));
    }
    for (const HloInstruction* op : stage.callee()->PostOrder()) {
      if (!Reduces(op->opcode()) || level_ == Level::kSecond) continue;
      group.bytes = std::max(group.bytes, 4 * Product(IndexDims(*op)) * Product(InnerDims(*op)));
    }
    for (const auto& [number, rows] : producers) {
      Group& producer = groups_[number];
      Group joined = {.stages = Join(producer.stages, group.stages),
                      .rows = std::gcd(std::gcd(group.rows, producer.rows), rows),
                      .most_rows = std::min(group.most_rows, producer.most_rows),
                      .bytes = std::max(group.bytes, producer.bytes),
                      .ops = group.ops + producer.ops,
                      .has_dot = group.has_dot || producer.has_dot};
      if (!IsWorthwhile(joined)) continue;
      group = std::move(joined);
      producer.stages.clear();
    }
    for (const HloInstruction* member : group.stages) {
      group_of_[member->id()] = static_cast<int64_t>(groups_.size());
    }
    groups_.push_back(std::move(group));
  }

  bool IsWorthwhile(const Group& group) const {
    if (group.ops > kMaxRowKernelOps) return false;
    if (group.bytes <= kUnsharedBytes) return level_ == Level::kFirst;
    const int64_t rows = ChooseRows(group);
    const int64_t block = group.bytes / rows;
    if (level_ == Level::kSecond)
      return group.has_dot && rows >= kRowsToShare && block <= 2 * machine_.l2_bytes;
    return rows >= std::min(kRowsToShare, group.bytes / kUnsharedBytes + 1) &&
           block <= machine_.l2_bytes / 2 && block >= kCacheLineBytes;
  }

  // The fewest blocks with which a few arrays' worth fit in the cache, or else the most.
  int64_t ChooseRows(const Group& group) const {
    if (group.bytes <= kUnsharedBytes) return 1;
    std::set<int64_t> divisors;
    for (int64_t i = 1; i * i <= group.rows; ++i) {
      if (group.rows % i == 0) divisors.insert({i, group.rows / i});
    }
    int64_t chosen = 1;
    for (int64_t rows : divisors) {
      const auto is_box = [&](const HloInstruction* stage) { return DividesInto(*stage, rows); };
      if (rows > group.most_rows || !std::all_of(group.stages.begin(), group.stages.end(), is_box))
        continue;
      chosen = rows;
      if (rows >= kRowsToShare &&
          group.bytes / rows <=
              (level_ == Level::kFirst ? machine_.l1_bytes / 4 : machine_.l2_bytes / 2))
        break;
    }
    return chosen;
  }

  void OutlineGroup(const Group& group,
                    std::vector<std::pair<HloInstruction*, HloInstruction*>>& replacements) {
    const absl::flat_hash_set<const HloInstruction*> members(group.stages.begin(),
                                                             group.stages.end());
    const auto is_inside = [&](const HloInstruction& op) { return members.contains(&op); };
    std::vector<HloInstruction*> results = group.stages;
    std::erase_if(results, [&](const HloInstruction* stage) {
      const auto& uses = stage->uses();
      return !stage->IsRoot() &&
             std::all_of(uses.begin(), uses.end(), [&](auto& use) { return is_inside(*use.user); });
    });
    HloInstruction* fusion =
        Outline(results, is_inside, {.kind = FusionAttrs::Kind::kRow, .rows = ChooseRows(group)});
    for (int64_t i = 0; i < results.size(); ++i) {
      replacements.emplace_back(
          results[i], results.size() == 1
                          ? fusion
                          : computation_.Add(Opcode::kGetTupleElement, results[i]->shape(),
                                             {fusion}, IndexAttrs{i}));
    }
  }

  HloComputation& computation_;
  const Machine& machine_;
  const Level level_;
  std::vector<int64_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace

absl::StatusOr<bool> FuseRows(HloModule& module, const Machine& machine) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    for (Level level : {Level::kFirst, Level::kSecond})
      changed |= RowFuser(*computation, machine, level).Run();
  }
  return changed;
}

}  // namespace kiln::cpu
