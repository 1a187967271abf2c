#include "buffers/copy_insertion.h"

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "buffers/normalize.h"
#include "ir/status.h"

namespace kiln {
namespace {

bool CanSeparate(const HloInstruction& op) {
  return op.is(Opcode::kConditional) || op.is(Opcode::kCall);
}

std::string Mention(const HloInstruction& op) { return "%" + op.name(); }

class CopyInserter {
 public:
  CopyInserter(HloComputation& computation, const Homes& homes, AliasAnalysis& aliases,
               CopyReasons& reasons)
      : computation_(computation),
        aliases_(aliases),
        reasons_(reasons),
        sharing_(computation, homes, aliases) {}

  // Each step settles one kind of conflict for good, so none is repeated.
  Sharing Run() && {
    for (auto step : {&CopyInserter::CopyWhatCannotBeUpdated, &CopyInserter::KeepForCertainReads,
                      &CopyInserter::BreakCyclesAtUpdates, &CopyInserter::CopyStrayResults,
                      &CopyInserter::BreakCyclesAtHomecomings}) {
      (this->*step)();
      if (std::exchange(changed_, false)) {
        sharing_ = Sharing(computation_, sharing_.homes(), aliases_);
      }
    }
    return std::move(sharing_);
  }

 private:
  const Dataflow& flow() const { return sharing_.flow(); }
  HloInstruction* Writer(const Overwrite& overwrite) const {
    return flow().value(overwrite.new_value).definer;
  }
  const ValueView& ViewOf(const ValueRead& read) const {
    return (read.reader != nullptr ? flow().inputs(*read.reader) : flow().results())[read.input];
  }

  void CopyWhatCannotBeUpdated() {
    // Of the updates of one value, the one that leads home gets the original, or else the last.
    std::vector<int64_t> heirs(flow().values().size(), kNoIndex);
    auto is_whole = [&](const Overwrite& update) {
      return flow().IsWhole(ViewOf({Writer(update), update.index}));
    };
    for (const Overwrite& update : sharing_.updates()) {
      int64_t& heir = heirs[update.old_value];
      if (is_whole(update) && (heir == kNoIndex || !sharing_.StaysHome(heir))) {
        heir = update.new_value;
      }
    }
    for (const Overwrite& update : sharing_.updates()) {
      if (sharing_.IsReadOnly(update.old_value)) {
        UpdateCopy(update, "it is read-only");
      } else if (!is_whole(update)) {
        UpdateCopy(update, "it is part of a larger array");
      } else if (heirs[update.old_value] != update.new_value) {
        UpdateCopy(update, "it is updated twice");
      }
    }
  }

  // No order helps if the old value is a result, or if the writer itself reads it elsewhere. The
  // alias analysis has seen to the latter for a conditional or call.
  void KeepForCertainReads() {
    for (const Overwrite& update : sharing_.updates()) {
      const HloInstruction* writer = Writer(update);
      std::vector<ValueRead> late;
      for (const ValueRead& read : flow().value(update.old_value).reads) {
        if (read.reader == nullptr ||
            (read.reader == writer && read.input != update.index && !CanSeparate(*writer))) {
          late.push_back(read);
        }
      }
      KeepOldValue(update, late);
    }
  }

  // Homecomings take part, so that a small update gives way to a large result.
  void BreakCyclesAtUpdates() {
    if (sharing_.updates().empty()) return;
    std::vector<OrderWish> wishes = Wishes(sharing_.homecomings());
    for (const Overwrite& update : sharing_.updates()) wishes.push_back(sharing_.Wish(update));
    const std::vector<int64_t> positions = OrderWithWishes(Precedence(computation_), wishes);
    for (const Overwrite& update : sharing_.updates()) {
      std::vector<ValueRead> late;
      for (const ValueRead& read : flow().value(update.old_value).reads) {
        if (positions[read.reader->id()] > positions[Writer(update)->id()]) late.push_back(read);
      }
      KeepOldValue(update, late);
    }
  }

  void CopyStrayResults() {
    for (int64_t result : sharing_.stray_results()) {
      CopyResult(result, WhyStray(flow().results()[result]));
    }
  }

  std::string WhyStray(const ValueView& view) const {
    const HloInstruction& definer = *flow().value(sharing_.head(view.value)).definer;
    if (!flow().IsWhole(view)) return "it is part of a larger array";
    if (definer.is(Opcode::kConstant)) return "it is a constant";
    if (definer.is(Opcode::kParameter)) return "it is in the buffer of a parameter";
    int64_t returns = 0;
    const std::vector<ValueRead>& reads = flow().value(view.value).reads;
    for (auto it = reads.rbegin(); it != reads.rend() && returns < 2; ++it, ++returns) {
      if (it->reader != nullptr) break;
    }
    if (returns > 1) return "it is returned more than once";
    return Concat(Mention(definer), " cannot write over the old value while reading it");
  }

  // The copies that this adds read buffers that nothing overwrites, so they close no new cycle.
  void BreakCyclesAtHomecomings() {
    if (sharing_.homecomings().empty()) return;
    const std::vector<OrderWish> wishes = Wishes(sharing_.homecomings());
    const std::vector<int64_t> positions = OrderWithWishes(sharing_.PrecedenceOfUpdates(), wishes);
    for (size_t i = 0; i < wishes.size(); ++i) {
      for (int64_t before : wishes[i].before) {
        if (positions[before] < positions[wishes[i].after]) continue;
        CopyResult(sharing_.homecomings()[i].index, "the old value is needed after it is made");
        break;
      }
    }
  }

  std::vector<OrderWish> Wishes(const std::vector<Overwrite>& overwrites) const {
    std::vector<OrderWish> wishes;
    wishes.reserve(overwrites.size());
    for (const Overwrite& overwrite : overwrites) wishes.push_back(sharing_.Wish(overwrite));
    return wishes;
  }

  // Lets the `late` reads find the old value. They get the copies if they read little of it, or if
  // the new value belongs where the old one is. Otherwise the writer gets one.
  void KeepOldValue(const Overwrite& update, const std::vector<ValueRead>& late) {
    if (late.empty()) return;
    std::map<ValueView, HloInstruction*> copies;
    int64_t bytes = 0;
    for (const ValueRead& read : late) {
      if (copies.emplace(ViewOf(read), nullptr).second) bytes += ViewOf(read).size;
    }
    if (bytes >= flow().value(update.old_value).size && !sharing_.StaysHome(update.new_value)) {
      return UpdateCopy(update, "its old value is still needed");
    }
    for (const ValueRead& read : late) {
      HloInstruction*& copy = copies[ViewOf(read)];
      if (copy == nullptr) {
        copy = AddCopy(read, Concat("it is still needed after ", Mention(*Writer(update)),
                                    " starts to update it in place"));
      }
      const Shape& shape = Get(read)->shape();
      Set(read, copy->shape() == shape ? copy : computation_.Add(Opcode::kBitcast, shape, {copy}));
    }
  }

  void UpdateCopy(const Overwrite& update, std::string_view cause) {
    HloInstruction* writer = Writer(update);
    if (CanSeparate(*writer)) {
      aliases_.Separate(flow().value(update.new_value));
      changed_ = true;
      return;
    }
    const ValueRead read{writer, update.index};
    Set(read, AddCopy(read, Concat(Mention(*writer), " updates it in place, but ", cause)));
  }

  void CopyResult(int64_t result, const std::string& cause) {
    const ValueRead read{nullptr, result};
    Set(read, AddCopy(read, Concat("result ", result, " has its own place, but ", cause)));
  }

  HloInstruction* AddCopy(const ValueRead& read, std::string reason) {
    HloInstruction* original = Get(read);
    HloInstruction* copy = computation_.Add(Opcode::kCopy, original->shape(), {original});
    copy->set_name(original->name() + ".copy");
    copy->set_source(original->source());
    reasons_[copy] = std::move(reason);
    changed_ = true;
    return copy;
  }

  Slot SlotOf(const ValueRead& read) {
    std::vector<Slot>& slots = slots_[read.reader];
    if (slots.empty()) {
      slots = read.reader != nullptr ? InputSlots(*read.reader) : ResultSlots(computation_);
    }
    return slots[read.input];
  }
  HloInstruction* Get(const ValueRead& read) {
    const Slot slot = SlotOf(read);
    return slot.holder != nullptr ? slot.holder->operand(slot.operand) : computation_.root();
  }
  void Set(const ValueRead& read, HloInstruction* array) {
    const Slot slot = SlotOf(read);
    if (slot.holder == nullptr) return computation_.set_root(array);
    slot.holder->SetOperand(slot.operand, array);
  }

  HloComputation& computation_;
  AliasAnalysis& aliases_;
  CopyReasons& reasons_;
  Sharing sharing_;  // As at the start of the current step.
  bool changed_ = false;
  absl::flat_hash_map<const HloInstruction*, std::vector<Slot>> slots_;
};

}  // namespace

Sharing InsertCopies(HloComputation& computation, const Homes& homes, AliasAnalysis& aliases,
                     CopyReasons& reasons) {
  return CopyInserter(computation, homes, aliases, reasons).Run();
}

}  // namespace kiln
