#include "buffers/assignment.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "analysis/call_graph.h"
#include "analysis/thresholds.h"
#include "analysis/views.h"
#include "buffers/packing.h"
#include "buffers/timeline.h"
#include "ir/dims.h"
#include "ir/sizes/interface.h"

namespace kiln {
namespace {

using Space = BufferSlice::Space;

// Bytes that one or more chains, of any computations, use in turn.
struct Buffer {
  BufferSlice slice;  // One in the arena has yet to be packed.
  Interval life;
  int64_t alignment = 1;
  const HloInstruction* first_writer = nullptr;
};

struct Location {
  int64_t buffer = kNoIndex, offset = 0;
};

// The state of assigning one computation. Its tables are indexed by the heads of chains.
struct Frame {
  const Sharing& sharing;
  std::vector<Interval> lives;
  std::vector<Location> locations;
  // The value that has the chain's buffer before it, if that is a parameter's buffer.
  std::vector<int64_t> predecessors;

  Location Locate(const ValueView& view) const {
    if (view.value == kNoIndex) return {};
    const Location& whole = locations[sharing.head(view.value)];
    return {whole.buffer, whole.offset + view.offset};
  }
  std::vector<Location> Locate(const std::vector<ValueView>& views) const {
    std::vector<Location> all;
    all.reserve(views.size());
    for (const ValueView& view : views) all.push_back(Locate(view));
    return all;
  }
};

class Assigner {
 public:
  Assigner(const HloComputation& entry, const ModuleSharing& sharing, MemoryPlan& plan)
      : entry_(entry), sharing_(sharing), timeline_(entry), plan_(plan) {}

  void Run() {
    const Sharing& sharing = sharing_.at(&entry_);
    std::vector<Location> arguments, results;
    for (const ValueView& view : sharing.flow().parameters()) {
      arguments.push_back(AddBuffer({Space::kArgument, std::ssize(arguments), 0, view.size}));
    }
    // An aliased result counts as two buffers, so that it can be lent between their lives.
    std::vector<int64_t> earlier_buffers;
    for (const ValueView& view : sharing.flow().results()) {
      const BufferSlice slice{Space::kResult, std::ssize(results), 0, view.size};
      const int64_t home = sharing.homes()[results.size()];
      if (home >= 0) buffers_[arguments[home].buffer].slice = slice;
      earlier_buffers.push_back(home >= 0 ? arguments[home].buffer : kNoIndex);
      results.push_back(AddBuffer(slice));
    }
    Assign(entry_, arguments.data(), results);

    std::vector<Block> loans;
    const std::vector<Shape> shapes = entry_.root()->shape().Leaves();
    for (size_t i = 0; i < results.size(); ++i) {
      const Buffer& buffer = buffers_[results[i].buffer];
      const int64_t earlier = earlier_buffers[i];
      // A complex number is aligned as its parts are.
      const ElementType type = shapes[i].type();
      const bool has_room = !IsDense(entry_.module().symbolic_shapes().results, i);
      loans.push_back({.size = has_room ? buffer.slice.size : 0,
                       .begin = earlier == kNoIndex ? 0 : buffers_[earlier].life.end + 1,
                       .end = buffer.life.begin - 1,
                       .alignment = ByteWidth(type) / (IsComplex(type) ? 2 : 1)});
    }
    PackArena(loans);
    RecordSlices();
  }

 private:
  Location AddBuffer(const BufferSlice& slice) {
    buffers_.push_back({.slice = slice});
    return {std::ssize(buffers_) - 1, 0};
  }

  Location AddConstant(const Literal& literal) {
    const std::string_view bytes(reinterpret_cast<const char*>(literal.bytes().data()),
                                 literal.bytes().size());
    const auto [entry, is_new] = constants_.try_emplace(bytes, std::ssize(plan_.constants));
    if (is_new) plan_.constants.push_back(literal);
    return AddBuffer({Space::kConstant, entry->second, 0, std::ssize(bytes)});
  }

  std::vector<Interval> ChainLives(const Sharing& sharing) const {
    const Interval& span = timeline_.span(sharing.flow().computation());
    std::vector<Interval> lives(sharing.flow().values().size());
    for (int64_t i = 0; i < std::ssize(lives); ++i) {
      const HloValue& value = sharing.flow().value(i);
      Interval& life = lives[sharing.head(i)];
      life.Include(value.parameter_leaf != kNoIndex ? Interval{span.begin, span.begin}
                                                    : timeline_.steps(*value.definer));
      for (const ValueRead& read : value.reads) {
        life.Include(read.reader != nullptr ? timeline_.steps(*read.reader)
                                            : Interval{span.end, span.end});
      }
    }
    return lives;
  }

  void Assign(const HloComputation& computation, const Location* arguments,
              const std::vector<Location>& results) {
    const Sharing& sharing = sharing_.at(&computation);
    const Dataflow& flow = sharing.flow();
    const size_t count = flow.values().size();
    Frame frame{sharing, ChainLives(sharing), std::vector<Location>(count),
                std::vector<int64_t>(count, kNoIndex)};
    for (size_t i = 0; i < sharing.homes().size(); ++i) {
      const int64_t value = flow.results()[i].value;
      if (value == kNoIndex || sharing.homes()[i] == kAnywhere) continue;
      frame.locations[sharing.head(value)] = results[i];
    }
    for (const Overwrite& homecoming : sharing.homecomings()) {
      frame.predecessors[homecoming.new_value] = homecoming.old_value;
    }
    for (size_t i = 0; i < count; ++i) {
      const HloValue& value = flow.value(i);
      if (value.parameter_leaf != kNoIndex) {
        frame.locations[i] = arguments[value.parameter_leaf];
      } else if (const auto* constant = value.definer->attrs_if<ConstantAttrs>()) {
        frame.locations[i] = AddConstant(constant->literal);
      }
    }
    PlaceTemporaries(frame);
    for (const HloInstruction* op : computation.schedule()) Record(frame, *op);
  }

  // Goes backwards, so that a result's buffer passes to the operands that it may overwrite.
  void PlaceTemporaries(Frame& frame) {
    const Dataflow& flow = frame.sharing.flow();
    const std::vector<HloInstruction*>& schedule = flow.computation().schedule();
    for (auto it = schedule.rbegin(); it != schedule.rend(); ++it) {
      for (int64_t value : flow.DefinedBy(**it)) {
        if (frame.sharing.head(value) != value || frame.sharing.IsHandedBack(value)) continue;
        if (frame.locations[value].buffer == kNoIndex) {
          frame.locations[value] = AddBuffer({.size = flow.value(value).size});
        }
        Buffer& buffer = buffers_[frame.locations[value].buffer];
        if (frame.lives[value].begin < buffer.life.begin) buffer.first_writer = *it;
        buffer.life.Include(frame.lives[value]);
        ShareWithDyingOperand(frame, value);
      }
    }
  }

  void ShareWithDyingOperand(Frame& frame, int64_t value) const {
    const Dataflow& flow = frame.sharing.flow();
    const HloInstruction& op = *flow.value(value).definer;
    const auto* fusion = op.attrs_if<FusionAttrs>();
    if (fusion == nullptr) return;
    for (const BufferPair& pair : fusion->may_overwrite) {
      const int64_t operand = flow.inputs(op)[pair.operand].value;
      if (pair.result != flow.value(value).leaf || operand == kNoIndex) continue;
      const int64_t head = frame.sharing.head(operand), predecessor = frame.predecessors[value];
      if (frame.locations[head].buffer != kNoIndex ||
          frame.lives[head].end != timeline_.steps(op).end || IsUpdated(op, flow, operand) ||
          !MayOverwrite(flow, value, operand) ||
          (predecessor != kNoIndex && !CanFollow(frame, head, predecessor))) {
        continue;
      }
      frame.locations[head] = frame.locations[value];
      frame.predecessors[head] = predecessor;
      return;
    }
  }

  static bool IsUpdated(const HloInstruction& fusion, const Dataflow& flow, int64_t value) {
    const std::vector<BufferPair>& pairs = fusion.attrs<FusionAttrs>().in_place;
    return std::any_of(pairs.begin(), pairs.end(), [&](const BufferPair& pair) {
      return flow.inputs(fusion)[pair.operand].value == value;
    });
  }

  // Whether the chain that starts with `head` can have the buffer of the one that ends with `tail`.
  static bool CanFollow(const Frame& frame, int64_t head, int64_t tail) {
    const Dataflow& flow = frame.sharing.flow();
    const int64_t begin = frame.lives[head].begin, end = frame.lives[frame.sharing.head(tail)].end;
    return begin > end || (begin == end && flow.value(head).definer != flow.value(tail).definer &&
                           MayOverwrite(flow, head, tail));
  }

  // Notes where the arrays of `op` are, and hands those of control flow on to its callees.
  void Record(Frame& frame, const HloInstruction& op) {
    const Dataflow& flow = frame.sharing.flow();
    for (int64_t value : flow.DefinedBy(op)) {
      if (!frame.sharing.IsHandedBack(value)) continue;
      frame.locations[value] = frame.Locate(flow.inputs(op)[flow.value(value).leaf]);
    }
    const std::vector<Location> leaves = frame.Locate(flow.leaves(op));
    const std::vector<Shape> shapes = op.shape().Leaves();
    const bool is_foreign =
        op.is(Opcode::kCustomCall) || (!op.is(Opcode::kBitcast) && FeedsCustomCall(op));
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i].buffer == kNoIndex) continue;
      int64_t& alignment = buffers_[leaves[i].buffer].alignment;
      alignment =
          std::max<int64_t>(alignment, is_foreign ? kBufferAlignment : ByteWidth(shapes[i].type()));
    }
    located_.emplace_back(&op, leaves);
    if (!IsControlFlow(op)) return;
    const std::vector<Location> inputs = frame.Locate(flow.inputs(op));
    const std::vector<int64_t> first_inputs = FirstInputs(flow, op);
    for (size_t i = 0; i < first_inputs.size(); ++i) {
      Assign(*op.callee(i), inputs.data() + first_inputs[i], leaves);
    }
  }

  // Many equal arrays that end together, as a loop's saved steps do, are walked side by side. A
  // round number of bytes apart, they would compete for the same few sets of a cache.
  static void Stagger(std::vector<Block>& blocks) {
    absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> counts;
    for (const Block& block : blocks) ++counts[{block.size, block.end}];
    for (Block& block : blocks) {
      const int64_t size = RoundUp(block.size, kBufferAlignment);
      if (size > 0 && size % kRoundBytes == 0 &&
          counts[{block.size, block.end}] > kMostEqualStreams)
        block.size = size + kBufferAlignment;
    }
  }

  void PackArena(const std::vector<Block>& loans) {
    std::vector<Buffer*> temporaries;
    std::vector<Block> blocks;
    for (Buffer& buffer : buffers_) {
      if (buffer.slice.space != Space::kArena) continue;
      temporaries.push_back(&buffer);
      blocks.push_back({buffer.slice.size, buffer.life.begin, buffer.life.end, buffer.alignment});
    }
    Stagger(blocks);
    const Packing packing = Pack(blocks, loans);
    for (size_t i = 0; i < temporaries.size(); ++i) {
      Buffer& buffer = *temporaries[i];
      const Packing::Place& place = packing.places[i];
      if (place.loan >= 0) buffer.slice = {Space::kResult, place.loan, 0, buffer.slice.size};
      buffer.slice.offset = place.offset;
      plan_.temporaries.push_back(
          {buffer.slice, buffer.life.begin, buffer.life.end, buffer.first_writer});
    }
    plan_.arena_bytes = packing.arena_bytes;
    plan_.peak_bytes = packing.peak_bytes;
    plan_.peak_step = packing.peak_step;
  }

  void RecordSlices() {
    for (const auto& [op, locations] : located_) {
      const std::vector<Shape> shapes = op->shape().Leaves();
      std::vector<BufferSlice>& slices = plan_.slices[op];
      slices.resize(shapes.size());
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (locations[i].buffer == kNoIndex) continue;
        slices[i] = buffers_[locations[i].buffer].slice;
        slices[i].offset += locations[i].offset;
        slices[i].size = shapes[i].byte_size();
      }
    }
  }

  const HloComputation& entry_;
  const ModuleSharing& sharing_;
  const Timeline timeline_;
  MemoryPlan& plan_;
  absl::flat_hash_map<std::string_view, int64_t> constants_;
  std::vector<Buffer> buffers_;
  std::vector<std::pair<const HloInstruction*, std::vector<Location>>> located_;
};

}  // namespace

void AssignBuffers(const HloModule& module, const ModuleSharing& sharing, MemoryPlan& plan) {
  Assigner(*module.entry(), sharing, plan).Run();
}

}  // namespace kiln
