// Loops and branches, in the scf dialect.
#include <algorithm>

#include "codegen/code/state.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

// Handles for `values`, each with the lanes of its model.
llvm::SmallVector<mlir::Value> UnwrapLike(const Values& values, const Values& models) {
  KILN_CHECK(values.size() == models.size());
  llvm::SmallVector<mlir::Value> handles;
  for (size_t i = 0; i < values.size(); ++i) {
    KILN_CHECK(values[i].type() == models[i].type());
    handles.push_back(Unwrap(Splat(values[i], models[i].lanes())));
  }
  return handles;
}

Values WrapLike(mlir::ValueRange handles, const Values& models) {
  Values values;
  for (size_t i = 0; i < models.size(); ++i) {
    values.push_back(Wrap(models[i].code(), handles[i], models[i].type(), models[i].lanes()));
  }
  return values;
}

// An op with regions. They are filled first, because that is how its result types become known.
class RegionOp {
 public:
  RegionOp(Code::State& state, llvm::StringRef name, const Values& operands)
      : state_(state), op_(state.location, name), outside_(state.builder.saveInsertionPoint()) {
    op_.addOperands(UnwrapLike(operands, operands));
  }

  // Adds a region with arguments like `models`, and goes on building in it.
  Values Enter(const Values& models) {
    mlir::Block* block = state_.builder.createBlock(op_.addRegion());
    for (Value model : models) block->addArgument(Unwrap(model).getType(), state_.location);
    return WrapLike(block->getArguments(), models);
  }

  void Reenter(int region) { state_.builder.setInsertionPointToEnd(&op_.regions[region]->front()); }

  // Adds the op, with results like `models`, and goes on building after it.
  Values Finish(const Values& models) {
    for (Value model : models) op_.addTypes(Unwrap(model).getType());
    state_.builder.restoreInsertionPoint(outside_);
    return WrapLike(state_.builder.create(op_)->getResults(), models);
  }

 private:
  Code::State& state_;
  mlir::OperationState op_;
  mlir::OpBuilder::InsertPoint outside_;
};

}  // namespace

Values Code::For(Value begin, Value end, int64_t step, const Values& carried,
                 const std::function<Values(Value i, const Values& carried)>& body) {
  RegionOp loop(*state_, "scf.for", Join(Values{begin, end, Index(step)}, carried));
  const Values arguments = loop.Enter(Join(Values{begin}, carried));
  const Values next = body(arguments[0], Values(arguments.begin() + 1, arguments.end()));
  state_->Do("scf.yield", UnwrapLike(next, carried));
  return loop.Finish(carried);
}

void Code::For(Value begin, Value end, int64_t step, const std::function<void(Value i)>& body) {
  For(begin, end, step, {}, [&](Value i, const Values&) {
    body(i);
    return Values{};
  });
}

Values Code::While(const Values& carried, const std::function<Value(const Values&)>& condition,
                   const std::function<Values(const Values&)>& body) {
  RegionOp loop(*state_, "scf.while", carried);
  const Values tested = loop.Enter(carried);
  const Values passed_on = Join(Values{condition(tested)}, tested);
  state_->Do("scf.condition", UnwrapLike(passed_on, passed_on));
  const Values next = body(loop.Enter(carried));
  state_->Do("scf.yield", UnwrapLike(next, carried));
  return loop.Finish(carried);
}

Values Code::IfElse(Value condition, const std::function<Values()>& on_true,
                    const std::function<Values()>& on_false) {
  RegionOp branch(*state_, "scf.if", {condition});
  branch.Enter({});
  const Values first = on_true();
  branch.Enter({});
  Values second = on_false();
  KILN_CHECK(first.size() == second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    second[i] = Splat(second[i], std::max(first[i].lanes(), second[i].lanes()));
  }
  state_->Do("scf.yield", UnwrapLike(second, second));
  branch.Reenter(0);
  state_->Do("scf.yield", UnwrapLike(first, second));
  return branch.Finish(second);
}

void Code::If(Value condition, const std::function<void()>& body) {
  const auto on_true = [&] {
    body();
    return Values{};
  };
  IfElse(condition, on_true, [] { return Values{}; });
}

}  // namespace kiln::codegen
