#include "cpu/emit/tile_plan.h"

#include <algorithm>
#include <limits>

#include "analysis/inner_limits.h"
#include "analysis/sources.h"
#include "codegen/code/amx.h"
#include "cpu/emit/tasks.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "object/cpu_features.h"

namespace kiln::cpu {
namespace {

using Right = TilePlan::Right;

void OrderDepth(TilePlan& plan, const HloInstruction& contraction, const Dims& order) {
  plan.depth_order = order;
  plan.depth_dims = Pick(InnerDims(contraction), order);
  plan.depth_dims.back() /= plan.group;
  if (plan.scaled_steps > 0) {
    plan.depth_dims.back() /= plan.scaled_steps;
    plan.depth_dims.push_back(plan.scaled_steps);
  }
  std::erase(plan.depth_dims, 1);
}

// For one step of depth: two multiply-adds or two loads a cycle, or else their latency.
double TileCycles(double rows, double vectors) {
  return std::max({rows * vectors * kOpCycles, (rows + vectors) * kOpCycles, kStepLatency}) +
         kTileLoadCycles * (rows + vectors);
}

int64_t MostTileRows(Generator& generator, const HloInstruction& contraction,
                     const TilePlan& plan) {
  if (plan.sizes.rows == 1) return 1;
  const auto offset = [&](int64_t row) {
    const Index index = FactorIndex(contraction, plan, 0, 0, row, 0, Index(plan.depth_dims.size()));
    const Trace trace = generator.TraceAt(*contraction.operand(0), index);
    return trace.loads.empty()
               ? row
               : (plan.scaled_steps > 0 ? trace.loads[0] : trace.loads.back()).offset.constant();
  };
  const int64_t stride =
      (offset(1) - offset(0)) *
      (plan.group > 1 ? 4 / plan.group : ByteWidth(contraction.operand(0)->type()));
  return stride != 0 && stride % kConflictingStride == 0 ? kMaxConflictingRows : kMaxTileRows;
}

int StoredBits(const HloInstruction& weight) {
  const HloInstruction* x = &weight;
  for (; x != &BulkOf(weight); x = x->operand(OperandWithBulk(*x))) {
    if (x->type() == ElementType::kU4) return 4;
  }
  return 8 * ByteWidth(x->type());
}

bool IsNarrow(const TilePlan& plan) { return plan.panel_step_bytes / plan.group < kCacheLineBytes; }

// One row takes several panels at once, in a number of tiles that two threads share evenly.
int64_t StreamingVectors(const TilePlan& plan, const Machine& machine) {
  const int64_t vectors = kCacheLineBytes / machine.vector_bytes;
  const int64_t panels = CeilDiv(plan.sizes.columns, vectors * plan.vector_lanes);
  int64_t best = kFewestStreams;
  for (int64_t streams = best; streams <= kMostStreams && streams * vectors <= kMaxTileRows;
       ++streams) {
    if (RoundUp(panels, 2 * streams) <= RoundUp(panels, 2 * best) + panels / kUnevenPanels)
      best = streams;
  }
  return best * vectors;
}

// Returns the cycles of all tiles together.
double ChooseTile(TilePlan& plan, const Loops& loops, int64_t most_rows, Varying varying) {
  const MatrixSizes& sizes = plan.sizes;
  const int64_t all_vectors = CeilDiv(sizes.columns, plan.vector_lanes);
  // Nibbles come with their mask, and with the registers that they are taken from.
  const bool has_nibbles = plan.group > 1 && plan.weight_bits == 4;
  const int64_t registers =
      MachineOf(loops).vector_registers - (has_nibbles                     ? kRegistersOfNibbles
                                           : loops.code().target().has_fma ? 1
                                                                           : 2);
  const Dims candidates = sizes.rows == 1 && IsNarrow(plan)
                              ? Dims{StreamingVectors(plan, MachineOf(loops))}
                              : Dims{2, 4, 1, 3, 8};
  double best = std::numeric_limits<double>::infinity();
  for (int64_t vectors : candidates) {
    // The last tile of a call is as wide as any.
    if (varying.columns && vectors != 2 && candidates.size() > 1) continue;
    // A single row uses each vector of the right operand once, so none is kept in a register.
    const int64_t most = std::clamp<int64_t>(registers / vectors - 1, 1, most_rows);
    const int64_t row_tiles = CeilDiv(sizes.rows, most);
    const double rows = static_cast<double>(sizes.rows) / static_cast<double>(row_tiles);
    const int64_t whole_tiles = all_vectors / vectors;
    double cycles = static_cast<double>(whole_tiles) * TileCycles(rows, vectors);
    if (all_vectors % vectors != 0) cycles += TileCycles(rows, all_vectors % vectors);
    cycles *= static_cast<double>(row_tiles);
    if (cycles > kBetterTileShare * best) continue;
    best = cycles;
    plan.row_tiles = row_tiles;
    plan.tile_columns = static_cast<int>(vectors) * plan.vector_lanes;
  }
  plan.tile_rows = static_cast<int>(CeilDiv(sizes.rows, plan.row_tiles));
  plan.tall_tiles = sizes.rows - plan.row_tiles * (plan.tile_rows - 1);
  plan.column_tiles = CeilDiv(sizes.columns, plan.tile_columns);
  return best * static_cast<double>(sizes.depth) * static_cast<double>(sizes.batches);
}

int AmxSteps(const TilePlan& plan, const HloInstruction& contraction, const Loops& loops,
             Varying varying) {
  const bool on_bf16 = contraction.operand(0)->type() == ElementType::kBF16;
  if (!object::UsesAmx(loops.code().target()) || plan.group != (on_bf16 ? 2 : 4) || varying.depth ||
      plan.sizes.rows < kFewestAmxRows)
    return 0;
  for (int steps = amx::kMostRows; steps >= kFewestAmxSteps; --steps) {
    if (plan.depth_dims.back() % steps == 0) return steps;
  }
  return 0;
}

// As ChooseTile. All tiles are as tall, though the last may have fewer rows that count.
double ChooseAmxTile(TilePlan& plan) {
  const MatrixSizes& sizes = plan.sizes;
  constexpr int kSide = amx::kMostRows;
  plan.tile_rows = sizes.rows > kSide ? 2 * kSide : kSide;
  plan.tile_columns = 2 * kSide;
  plan.tall_tiles = plan.row_tiles = CeilDiv(sizes.rows, plan.tile_rows);
  plan.column_tiles = CeilDiv(sizes.columns, plan.tile_columns);
  double each = kAmxCycles / plan.amx_steps;
  if (plan.scaled_steps > 0)
    each += kAmxScalingCycles * kSide * kSide / plan.vector_lanes / plan.scaled_steps;
  return each * static_cast<double>(CeilDiv(sizes.rows, kSide) * CeilDiv(sizes.columns, kSide)) *
         static_cast<double>(sizes.depth) * static_cast<double>(sizes.batches);
}

Right ChooseRight(Generator& generator, const HloInstruction& contraction, TilePlan& plan) {
  if (plan.group > 1) return Right::kInPanels;
  AffineContext& context = generator.loops().context();
  const int lanes = static_cast<int>(std::min<int64_t>(plan.vector_lanes, plan.sizes.columns));
  const Index outer = context.Variables({plan.sizes.batches, plan.sizes.columns / lanes});
  const Index depth = context.Variables(plan.depth_dims);
  const Index index =
      FactorIndex(contraction, plan, 1, outer[0], 0, outer[1] * lanes + context.Lane(lanes), depth);
  const Trace trace = generator.TraceAt(*contraction.operand(1), index);
  int64_t stride = 0;
  for (const Trace::Load& load : trace.loads) {
    if (load.offset.lanes() == 1) continue;
    if (!IsContiguous(load.offset)) return Right::kRepacked;
    stride = std::max(stride, std::abs(load.offset.FactorOf(depth.back())));
  }
  stride *= ByteWidth(contraction.type());
  // The loops mostly stop before these masks have any effect.
  const std::vector<const HloInstruction*> limiting = FindInnerLimits(contraction, context).ops;
  const HloInstruction* from = &SourceOf(*contraction.operand(1));
  size_t masks = 0;
  for (; from->is(Opcode::kMask) && std::ranges::count(limiting, from) > 0; ++masks)
    from = &SourceOf(*from->operand(0));
  const HloInstruction& source = *from;
  const bool is_view = source.is(Opcode::kParameter);
  if (TilingOf(contraction).packed) {
    const bool is_decoded = HasIndexMap(source) && plan.sizes.rows >= kRowsToRepayDecoding;
    return is_decoded ? Right::kRepacked : Right::kInPanels;
  }
  if (plan.row_tiles == 1 && trace.conditions.size() <= masks) {
    plan.has_far_rows = is_view && stride > kFarBytes &&
                        source.shape().byte_size() > MachineOf(generator.loops()).l2_bytes;
    return Right::kInPlace;
  }
  const bool is_dense = stride > 0 && stride <= kDenseRowLines * kCacheLineBytes;
  return is_view && (is_dense || plan.row_tiles <= 2) ? Right::kInPlace : Right::kRepacked;
}

// With few rows, weights take about as long to arrive as to use. Nothing prefetches a thread's
// first block, so blocks are small; and a task keeps enough rows to cover the next block's arrival.
bool WaitsForWeights(const TilePlan& plan) {
  return plan.right == Right::kInPanels && plan.columns_outermost && plan.row_tiles > 1 &&
         plan.sizes.rows <= kMostRowsThatWait;
}

void SplitDepth(TilePlan& plan, int64_t element_bytes, const Machine& machine) {
  const Dims& dims = plan.depth_dims;
  plan.split_chunk = dims[0];
  const int64_t fitting = machine.l2_bytes / (WaitsForWeights(plan) ? kWaitingBlocksPerCache : 2) /
                          (plan.tile_columns * element_bytes);
  const bool takes_whole = plan.right == Right::kInPanels ||
                           (plan.right == Right::kRepacked && plan.sizes.depth <= fitting);
  const int64_t most = takes_whole ? fitting : 2 * kBlockDepth;
  const bool is_reused = plan.row_tiles > 1 || plan.right == Right::kRepacked;
  if (plan.sizes.depth <= most || !is_reused) return;

  int64_t after = plan.sizes.depth / dims[0];
  while (after > std::max(most, plan.scaled_steps)) after /= dims[++plan.split_dim];
  if (plan.scaled_steps == plan.sizes.depth) return;
  const int64_t size = dims[plan.split_dim];
  const int64_t blocks = CeilDiv(size, std::max<int64_t>(most / 2 / after, 1));
  const int64_t unit = after > 1 ? 1 : plan.amx_steps > 0 ? plan.amx_steps : kDepthUnroll;
  plan.split_chunk = std::min(size, RoundUp(CeilDiv(size, blocks), unit));
}

void ChooseBlocks(TilePlan& plan, int64_t element_bytes, const Machine& machine, int64_t wanted) {
  // A block of the right operand stays in the second-level cache, beside the next one and the sums.
  const int64_t budget =
      machine.l2_bytes / (WaitsForWeights(plan) ? kWaitingBlocksPerCache : 4) / element_bytes;
  const int64_t depth = std::max<int64_t>(Product(plan.BlockDepth()), kShallowestBlock);
  const int64_t tiles = std::max<int64_t>(budget / depth / plan.tile_columns, 1);
  plan.column_blocks = CeilDiv(plan.column_tiles, tiles);
  if (plan.column_blocks > 1) {
    plan.column_blocks = std::min(RoundUp(plan.column_blocks, 2), plan.column_tiles);
  }
  const auto block_columns = [&] { return plan.BlockColumnTiles() * plan.tile_columns; };
  const auto double_rows = [&] { plan.row_blocks = std::min(2 * plan.row_blocks, plan.row_tiles); };
  if (Product(plan.DepthBlocks()) > 1) {
    while (plan.BlockRows() * block_columns() > budget && plan.row_blocks < plan.row_tiles)
      double_rows();
  }

  while (true) {
    const int64_t tasks = plan.sizes.batches * plan.row_blocks * plan.column_blocks;
    const bool can_halve_columns = plan.column_blocks < plan.column_tiles;
    int64_t least_rows = plan.tile_rows;
    if (plan.right == Right::kRepacked && (tasks >= kFewTasks || can_halve_columns))
      least_rows = kRowsToRepayPacking;
    // An odd few would leave one of two threads waiting.
    const bool has_enough_tasks = tasks >= (tasks % 2 == 0 ? kFewTasks / 2 : kFewTasks);
    if (WaitsForWeights(plan) && has_enough_tasks) least_rows = kRowsToHideWeights;
    const bool can_halve_rows = plan.BlockRows() >= 2 * least_rows;
    if (tasks >= wanted || !(can_halve_columns || can_halve_rows)) return;
    if (can_halve_columns && (plan.columns_outermost || !can_halve_rows)) {
      plan.column_blocks = std::min(2 * plan.column_blocks, plan.column_tiles);
    } else {
      double_rows();
    }
  }
}

}  // namespace

Dims TilePlan::DepthBlocks() const {
  Dims blocks(depth_dims.begin(), depth_dims.begin() + split_dim + 1);
  blocks.back() = CeilDiv(blocks.back(), split_chunk);
  return blocks;
}

Dims TilePlan::BlockDepth() const {
  Dims dims(depth_dims.begin() + split_dim, depth_dims.end());
  dims[0] = split_chunk;
  return dims;
}

int64_t TilePlan::BlockColumnTiles() const { return CeilDiv(column_tiles, column_blocks); }
int64_t TilePlan::BlockRows() const { return CeilDiv(row_tiles, row_blocks) * tile_rows; }

TilePlan PlanTiles(Generator& generator, const HloInstruction& contraction,
                   std::optional<int64_t> parts, Varying varying) {
  const Machine& machine = MachineOf(generator.loops());
  const int64_t element_bytes = ByteWidth(contraction.type());
  TilePlan plan = {.sizes = MatrixSizesOf(contraction),
                   .group = static_cast<int>(DepthGroup(contraction)),
                   .scaled_steps = TilingOf(contraction).scale_block / DepthGroup(contraction),
                   .vector_lanes = static_cast<int>(machine.vector_bytes / element_bytes)};
  const Dims depth = DepthDims(contraction);
  Dims order = Sequence(0, depth.size());
  OrderDepth(plan, contraction, order);
  MatrixSizes& sizes = plan.sizes;
  sizes.depth /= plan.group;
  const int64_t across_batches = std::min(parts.value_or(1), sizes.batches);
  sizes.batches /= across_batches;
  sizes.rows /= parts.value_or(1) / across_batches;
  if (TilingOf(contraction).packed) {
    plan.weight_bits = StoredBits(*contraction.operand(1));
    plan.panel_step_bytes = kCacheLineBytes / element_bytes * plan.group * plan.weight_bits / 8;
  }
  if (plan.scaled_steps > 0 || contraction.operand(0)->type() == ElementType::kS16)
    plan.unroll = kIntegerUnroll;
  const int64_t all_rows = sizes.rows;
  if (varying.rows) sizes.rows = std::min(all_rows, kSlabRows);
  const double right_bytes =
      static_cast<double>(sizes.batches * sizes.depth * sizes.columns * element_bytes);
  plan.amx_steps = AmxSteps(plan, contraction, generator.loops(), varying);
  const double tile_cycles = plan.amx_steps > 0
                                 ? ChooseAmxTile(plan)
                                 : ChooseTile(plan, generator.loops(),
                                              MostTileRows(generator, contraction, plan), varying);
  plan.cycles = std::max(tile_cycles, right_bytes / kBytesPerCycle) *
                static_cast<double>(all_rows) / static_cast<double>(sizes.rows);
  plan.right = ChooseRight(generator, contraction, plan);
  plan.streams = plan.right == Right::kInPanels && sizes.rows <= kFewRows && IsNarrow(plan);
  if (plan.right == Right::kRepacked && !TilingOf(contraction).packed &&
      sizes.rows < kRowsToHideGathering) {
    // Packing walks the right operand as it is stored.
    std::ranges::sort(order, {}, [&](int64_t i) { return depth[i]; });
    OrderDepth(plan, contraction, order);
  }
  // Each thread should read only its own part of the larger operand.
  plan.columns_outermost =
      contraction.operand(1)->shape().element_count() >
          contraction.operand(0)->shape().element_count() / (all_rows / sizes.rows) &&
      plan.sizes.depth > plan.sizes.rows / 2;
  SplitDepth(plan, element_bytes, machine);
  ChooseBlocks(plan, element_bytes, machine, parts || varying.any() ? 1 : TasksFor(plan.cycles));
  // Neighbouring tasks can then use one packing.
  plan.columns_outermost |= plan.right == Right::kRepacked && Product(plan.DepthBlocks()) == 1;
  return plan;
}

Index FactorIndex(const HloInstruction& contraction, const TilePlan& plan, int side,
                  const Affine& batch, const Affine& row, const Affine& column, const Index& depth,
                  const Affine& member) {
  const Index ordered = Reshape(Join(depth, Index{member}), Join(plan.depth_dims, Dims{plan.group}),
                                Pick(InnerDims(contraction), plan.depth_order));
  const Index inner = Pick(ordered, InversePermutation(plan.depth_order));
  const Index result = ResultIndex(contraction, batch, row, column);
  return CasesAt(contraction, result, inner, nullptr)[0].reads[side].index;
}

}  // namespace kiln::cpu
