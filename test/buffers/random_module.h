// Seeded modules as the planner gets them: fusions, views, tuples, control flow and aliases.
#ifndef KILN_TEST_BUFFERS_RANDOM_MODULE_H_
#define KILN_TEST_BUFFERS_RANDOM_MODULE_H_

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "kiln/builder.h"
#include "kiln/computation.h"

namespace kiln {

class RandomModule {
 public:
  explicit RandomModule(uint32_t seed) : random_(seed) {}

  std::unique_ptr<HloModule> Build() && {
    Scope scope{Builder(*module_, "main")};
    std::vector<Shape> parameters, results;
    for (int i = Below(3); i >= 0; --i) {
      parameters.push_back(AnyShape(2));
      Open(scope, scope.b.Parameter(parameters.back()));
    }
    for (int i = Below(4); i >= 0; --i) results.push_back(AnyShape(1));
    Grow(scope, 2);
    const Shape result = Shape::Tuple(results);
    module_->set_entry(scope.b.Build(Any(scope, result)).value());
    AddAliases(parameters, result);
    return std::move(module_);
  }

 private:
  struct Scope {
    Builder b;
    Ops values = {};
  };

  static Shape Vector(int64_t size) { return Shape(ElementType::kS32, {size}); }
  static Shape Scalar() { return Shape(ElementType::kS32, {}); }
  static Op Number(Builder& b, int value) { return b.Full(Scalar(), value); }
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  Shape AnyShape(int depth) {
    if (depth == 0 || Below(3) != 0) return Vector(Below(4) == 0 ? 16 : 32);
    std::vector<Shape> elements(Below(4));
    for (Shape& element : elements) element = AnyShape(depth - 1);
    return Shape::Tuple(elements);
  }

  void Open(Scope& scope, Op value) {
    scope.values.push_back(value);
    if (!value->shape().is_tuple()) return;
    for (size_t i = 0; i < value->shape().elements().size(); ++i) {
      Open(scope, scope.b.GetTupleElement(value, i));
    }
  }

  // Prefers recent values, so that chains form.
  Op Any(Scope& scope, const Shape& shape) {
    Ops fitting;
    for (Op value : scope.values) {
      if (value->shape() == shape) fitting.push_back(value);
    }
    if (!fitting.empty() && Below(shape.is_tuple() ? 3 : 20) != 0) {
      return fitting[std::max(Below(fitting.size()), Below(fitting.size()))];
    }
    if (shape.is_tuple()) {
      Ops elements;
      for (const Shape& element : shape.elements()) elements.push_back(Any(scope, element));
      return scope.b.Tuple(elements);
    }
    Literal literal(shape);
    for (int32_t& element : literal.mutable_data<int32_t>()) element = Below(1000);
    return scope.b.Constant(literal);
  }

  template <typename Body>
  Op Fuse(Scope& scope, const Ops& operands, const FusionAttrs& attrs, Body body) {
    Builder b(*module_, "fused");
    Ops parameters;
    for (Op operand : operands) parameters.push_back(b.Parameter(operand->shape()));
    return scope.b.Make(Opcode::kFusion, operands, attrs, {b.Build(body(b, parameters)).value()});
  }

  Op Mix(Builder& b, Op x, Op y) {
    return b.Add(b.Multiply(x, b.Full(x->shape(), 2 * Below(50) + 3)), y);
  }

  Op Updated(Builder& b, Op array, Op source) {
    const Op part = b.Slice(source, {{1}, {5}, {1}});
    return b.DynamicUpdateSlice(array, Mix(b, part, part), {Number(b, Below(12))});
  }

  Op AnyKernel(Scope& scope) {
    const Shape shape = AnyShape(0);
    const Ops pair = {Any(scope, shape), Any(scope, shape)};
    switch (Below(6)) {
      case 0:
        return Fuse(scope, pair, {.may_overwrite = {{0, 0}, {0, 1}}},
                    [&](Builder& b, const Ops& p) { return Mix(b, p[0], p[1]); });
      case 1:
        return Fuse(scope, pair, {.may_overwrite = {{0, 0}}},
                    [&](Builder& b, const Ops& p) { return Mix(b, p[0], b.Reverse(p[1], {0})); });
      case 2:
        return Fuse(scope, pair, {.may_overwrite = {{0, 0}, {0, 1}, {1, 0}, {1, 1}}},
                    [&](Builder& b, const Ops& p) {
                      return b.Tuple({Mix(b, p[0], p[1]), Mix(b, p[1], p[0])});
                    });
      case 3:
        return Fuse(scope, pair, {.in_place = {{0, 0}}, .may_overwrite = {{1, 0}, {1, 1}}},
                    [&](Builder& b, const Ops& p) {
                      return b.Tuple({Updated(b, p[0], p[1]), Mix(b, p[1], p[1])});
                    });
      default:
        return Fuse(scope, {pair[0], Any(scope, AnyShape(0))}, {.in_place = {{0, 0}}},
                    [&](Builder& b, const Ops& p) { return Updated(b, p[0], p[1]); });
    }
  }

  Op AnyView(Scope& scope) {
    const Op whole = Any(scope, Vector(32));
    const int start = Below(17);
    if (Below(2) == 0) return scope.b.Slice(whole, {{start}, {start + 16}, {1}});
    const Op matrix = scope.b.Make(Opcode::kBitcast, Shape(ElementType::kS32, {4, 8}), {whole});
    return scope.b.Make(Opcode::kBitcast, Vector(32), {matrix});
  }

  HloComputation* AnyFunction(const Shape& parameter, const Shape& result, int depth) {
    Scope scope{Builder(*module_, "function")};
    Open(scope, scope.b.Parameter(parameter));
    if (Below(4) != 0) Grow(scope, depth);
    return scope.b.Build(Any(scope, result)).value();
  }

  Op AnyLoop(Scope& scope, int depth) {
    const Shape data = Shape::Tuple({AnyShape(0), AnyShape(1), AnyShape(1)});
    const Shape state = Shape::Tuple({Scalar(), data});
    Scope condition{Builder(*module_, "condition")}, body{Builder(*module_, "body")};
    const Op more = Fuse(condition, {condition.b.GetTupleElement(condition.b.Parameter(state), 0)},
                         {}, [&](Builder& b, const Ops& p) {
                           return b.Compare(p[0], Number(b, Below(4)), {Comparison::kLt});
                         });
    const Op before = body.b.Parameter(state), old_data = body.b.GetTupleElement(before, 1);
    const Op count = Fuse(body, {body.b.GetTupleElement(before, 0)}, {.may_overwrite = {{0, 0}}},
                          [](Builder& b, const Ops& p) { return b.Add(p[0], Number(b, 1)); });
    Open(body, old_data);
    Grow(body, depth);
    Ops next;
    for (int i = 0; i < 3; ++i) {
      next.push_back(Below(4) == 0 ? body.b.GetTupleElement(old_data, i)
                                   : Any(body, data.elements()[i]));
    }
    HloComputation* test = condition.b.Build(more).value();
    HloComputation* step = body.b.Build(body.b.Tuple({count, body.b.Tuple(next)})).value();
    Op loop = scope.b.While(scope.b.Tuple({Number(scope.b, 0), Any(scope, data)}), test, step);
    if (Below(4) == 0) loop = scope.b.While(loop, test, step);
    return scope.b.GetTupleElement(loop, 1);
  }

  Op AnyBranches(Scope& scope, int depth) {
    const Op selector = Fuse(scope, {Any(scope, AnyShape(0))}, {}, [](Builder& b, const Ops& p) {
      return b.Elementwise("and", {b.Reshape(b.Slice(p[0], {{7}, {8}, {1}}), {}), Number(b, 3)});
    });
    const Shape result = AnyShape(1);
    Ops operands;
    std::vector<HloComputation*> branches;
    for (int i = 0; i < 3; ++i) {
      const bool repeats = i > 0 && Below(2) == 0;
      operands.push_back(repeats ? operands[0] : Any(scope, Shape::Tuple({result, AnyShape(1)})));
      branches.push_back(AnyFunction(operands[i]->shape(), result, depth));
    }
    if (Below(4) == 0) return scope.b.Call({operands[0]}, branches[0]);
    return scope.b.Conditional(selector, operands, branches);
  }

  void Grow(Scope& scope, int depth) {
    for (int i = Below(3 + 3 * depth); i >= 0; --i) {
      const int kind = Below(depth > 0 ? 8 : 6);
      Open(scope, kind < 5    ? AnyKernel(scope)
                  : kind == 5 ? AnyView(scope)
                  : kind == 6 ? AnyLoop(scope, depth - 1)
                              : AnyBranches(scope, depth - 1));
    }
  }

  void AddAliases(const std::vector<Shape>& parameters, const Shape& result) {
    InputOutputAliasConfig& config = module_->alias_config();
    std::vector<ShapeIndex> free = result.LeafIndices();
    for (int64_t i = 0; i < std::ssize(parameters); ++i) {
      for (const ShapeIndex& index : parameters[i].LeafIndices()) {
        if (free.empty() || Below(4) == 0) continue;
        const auto choice = free.begin() + Below(free.size());
        if (result.At(*choice) == parameters[i].At(index) && Below(4) != 0) {
          config.aliases.push_back({*choice, i, index});
          free.erase(choice);
        } else {
          config.donors.push_back({i, index});
        }
      }
    }
  }

  std::mt19937 random_;
  std::unique_ptr<HloModule> module_ = std::make_unique<HloModule>("random");
};

}  // namespace kiln

#endif  // KILN_TEST_BUFFERS_RANDOM_MODULE_H_
