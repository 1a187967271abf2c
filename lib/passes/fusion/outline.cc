#include "passes/fusion/outline.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kiln {
namespace {

class Outliner {
 public:
  Outliner(HloComputation& body, const std::function<bool(const HloInstruction&)>& is_inside)
      : body_(body), is_inside_(is_inside) {}

  // The recursion is as deep as a kernel, whose size is capped.
  HloInstruction* Clone(HloInstruction& op, int64_t direct = 0) {
    if (auto found = copies_.find(&op); found != copies_.end()) return found->second;
    std::vector<HloInstruction*> operands;
    for (HloInstruction* operand : op.operands()) {
      operands.push_back(operands.size() < direct ? Take(*operand) : Use(*operand));
    }
    return copies_[&op] = body_.AddClone(op, std::move(operands));
  }

  std::vector<HloInstruction*>& operands() { return operands_; }

 private:
  HloInstruction* Use(HloInstruction& op) {
    if (is_inside_(op)) return Clone(op);
    HloInstruction*& parameter = copies_[&op];
    if (parameter == nullptr) parameter = Take(op);
    return parameter;
  }

  HloInstruction* Take(HloInstruction& op) {
    operands_.push_back(&op);
    return body_.AddParameter(op.shape());
  }

  HloComputation& body_;
  const std::function<bool(const HloInstruction&)>& is_inside_;
  absl::flat_hash_map<const HloInstruction*, HloInstruction*> copies_;
  std::vector<HloInstruction*> operands_;
};

}  // namespace

HloInstruction* Outline(const std::vector<HloInstruction*>& results,
                        const std::function<bool(const HloInstruction&)>& is_inside,
                        FusionAttrs attrs, int64_t direct) {
  HloComputation& parent = results[0]->parent();
  HloComputation& body = *parent.module().AddComputation("fused");
  Outliner outliner(body, is_inside);
  std::vector<HloInstruction*> roots;
  std::vector<Shape> shapes;
  for (HloInstruction* result : results) {
    roots.push_back(outliner.Clone(*result, roots.empty() ? direct : 0));
    shapes.push_back(result->shape());
  }
  body.set_root(roots.size() == 1 ? roots[0]
                                  : body.Add(Opcode::kTuple, Shape::Tuple(shapes), roots));
  HloInstruction* fusion = parent.Add(Opcode::kFusion, body.root()->shape(), outliner.operands(),
                                      std::move(attrs), {&body});
  fusion->set_name(results.back()->name());
  fusion->set_source(results.back()->source());
  return fusion;
}

}  // namespace kiln
