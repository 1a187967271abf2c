// Loops whose trips are done together: by `vectorise-loops`, and by `batch-trips`.
#include <random>
#include <string>

#include "absl/strings/str_replace.h"
#include "cpu/against_interpreter.h"
#include "cpu/paths.h"

namespace kiln {
namespace {

using testing::HasSubstr, testing::Not;

// 300 trips. `step` makes `next` from the carried `x`, and from `p` and `q`, which come from the
// arguments at `place`. What is kept there is the old `x`, with what the place held before.
std::string Scan(const std::string& type, const std::string& step, const std::string& place) {
  return absl::StrReplaceAll(R"(HloModule m
    body {
      s = (s32[], T[], T[310], T[310], T[310]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      kept = get-tuple-element(s), index=2
      a = get-tuple-element(s), index=3
      b = get-tuple-element(s), index=4
      one = s32[] constant(1)
      end = s32[] constant(305)
      at = PLACE
      p1 = dynamic-slice(a, at), dynamic_slice_sizes={1}
      q1 = dynamic-slice(b, at), dynamic_slice_sizes={1}
      old = dynamic-slice(kept, at), dynamic_slice_sizes={1}
      p = T[] reshape(p1)
      q = T[] reshape(q1)
      STEP
      x1 = T[1] reshape(x)
      ROOT r = tuple(add(i, one), next, dynamic-update-slice(kept, add(x1, old), at), a, b)
    }
    test {
      s = (s32[], T[], T[310], T[310], T[310]) parameter(0)
      i = get-tuple-element(s), index=0
      end = s32[] constant(302)
      ROOT r = compare(i, end), direction=LT
    }
    ENTRY e {
      a = T[310] parameter(0)
      b = T[310] parameter(1)
      two = s32[] constant(2)
      x = T[] constant(3)
      loop = while(tuple(two, x, b, a, b)), condition=test, body=body
      last = get-tuple-element(loop), index=1
      kept = get-tuple-element(loop), index=2
      ROOT r = tuple(last, kept)
    })",
                             {{"T[", type + "["}, {"STEP", step}, {"PLACE", place}});
}

// Checks the results on small numbers and on ones that wrap, and gives the optimised text.
std::string Checked(const std::string& text) {
  const auto module = ParseModule(text).value();
  const Shape shape = module->entry()->parameter(0)->shape();
  std::mt19937_64 random(1);
  std::vector<Literal> small(2, Literal(shape));
  for (Literal& argument : small) {
    for (int64_t i = 0; i < shape.element_count(); ++i)
      argument.SetDouble(i, static_cast<double>(random() % 21) - 10);
  }
  ExpectSameAsInterpreter(text, small);
  ExpectSameAsInterpreter(text, {CornerLiteral(random, shape), CornerLiteral(random, shape)});
  EXPECT_EQ(RunPasses(*module, {"optimise"}, {}), absl::OkStatus());
  return PrintModule(*module);
}

constexpr char kForwards[] = "add(i, one)", kBackwards[] = "subtract(end, i)";

TEST(VectoriseLoops, WhatRegroupsExactlyNeedsNoLoop) {
  EXPECT_THAT(Checked(Scan("s32", "next = add(multiply(p, q), x)", kForwards)),
              Not(HasSubstr("while(")));
  EXPECT_THAT(Checked(Scan("s64", "next = xor(x, p)", kBackwards)), Not(HasSubstr("while(")));
  EXPECT_THAT(Checked(Scan("f32", "next = maximum(x, p)", kBackwards)), Not(HasSubstr("while(")));
  EXPECT_THAT(Checked(Scan("f32", "next = subtract(p, q)", kForwards)), Not(HasSubstr("while(")));
  EXPECT_THAT(Checked(Scan("s8", "c = s8[] constant(7) next = add(x, c)", kForwards)),
              Not(HasSubstr("while(")));
}

TEST(VectoriseLoops, ALookupIsClampedAsASliceIs) {
  const char* step =
      "e = dynamic-slice(b, p), dynamic_slice_sizes={1}  f = s32[] reshape(e)  next = minimum(x, "
      "f)";
  EXPECT_THAT(Checked(Scan("s32", step, kForwards)), HasSubstr("gather("));
}

TEST(VectoriseLoops, AGuessThatWrapsLeavesTheWorkToTheLoop) {
  for (const std::string& text : {Scan("s32", "next = minimum(add(x, one), q)", kForwards),
                                  Scan("s32", "next = maximum(q, add(p, x))", kBackwards),
                                  Scan("s8", "next = maximum(subtract(x, p), q)", kForwards)}) {
    EXPECT_THAT(Checked(text), testing::AllOf(HasSubstr("reduce-window("), HasSubstr("while(")));
  }
}

TEST(VectoriseLoops, OtherLoopsStay) {
  for (const std::string& text : {Scan("f32", "next = add(x, p)", kForwards),
                                  Scan("s32", "next = maximum(subtract(p, x), q)", kForwards),
                                  Scan("s32", "next = maximum(add(x, p), x)", kForwards),
                                  Scan("s32", "next = add(x, p)", "add(i, end)"),
                                  Scan("s32", "next = add(x, p)", "add(i, i)")}) {
    EXPECT_THAT(Checked(text),
                testing::AllOf(Not(HasSubstr("reduce-window(")), HasSubstr("while(")));
  }
}

// `product` makes f32[2,48] from `x`, a row of the inputs, the state `h`, and `w`.
std::string Layer(const std::string& product, int trips = 20) {
  return absl::StrReplaceAll(R"(
    body {
      s = (s32[], f32[2,48], f32[2,20,40], f32[88,48]) parameter(0)
      i = get-tuple-element(s), index=0
      h = get-tuple-element(s), index=1
      xs = get-tuple-element(s), index=2
      w = get-tuple-element(s), index=3
      zero = s32[] constant(0)
      one = s32[] constant(1)
      row = dynamic-slice(xs, zero, i, zero), dynamic_slice_sizes={2,1,40}
      x = f32[2,40] reshape(row)
      PRODUCT
      small = f32[] constant(0.01)
      scale = f32[2,48] broadcast(small), dimensions={}
      ROOT r = tuple(add(i, one), multiply(scale, add(h, product)), xs, w)
    }
    test {
      s = (s32[], f32[2,48], f32[2,20,40], f32[88,48]) parameter(0)
      i = get-tuple-element(s), index=0
      end = s32[] constant(TRIPS)
      ROOT r = compare(i, end), direction=LT
    }
    ENTRY e {
      h = f32[2,48] parameter(0)
      xs = f32[2,20,40] parameter(1)
      w = f32[88,48] parameter(2)
      zero = s32[] constant(0)
      loop = while(tuple(zero, h, xs, w)), condition=test, body=body
      ROOT r = get-tuple-element(loop), index=1
    })",
                             {{"PRODUCT", product}, {"TRIPS", std::to_string(trips)}});
}

TEST(BatchTrips, InputsAreMultipliedBeforeTheLoop) {
  const std::string joined = R"(both = concatenate(x, h), dimensions={1}
    product = dot(both, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})";
  const std::string on_the_right = R"(part = slice(w), slice={[8:48], [0:48]}
    turned = dot(part, x), lhs_contracting_dims={0}, rhs_contracting_dims={1}
    product = transpose(turned), dimensions={1,0})";
  const std::string all_rows = R"(f32\[20,(2,48|48,2)\])";
  ExpectPathAgrees(Layer(joined), all_rows);
  ExpectPathAgrees(Layer(on_the_right), all_rows);
  // The last trips read the last row again.
  ExpectPathAgrees(Layer(joined, 25), all_rows);

  const auto expect_unbatched = [&](const std::string& body, const CompileOptions& options) {
    const auto module = ParseModule(kCombiners + body).value();
    ASSERT_EQ(RunPasses(*module, {"default"}, options), absl::OkStatus());
    EXPECT_THAT(PrintModule(*module), Not(testing::ContainsRegex(all_rows)));
  };
  expect_unbatched(Layer(joined, 10), {});
  expect_unbatched(Layer(joined), {.memory_limit = 1 << 20});
}

TEST(BatchTrips, AWindowOfARowsSizeIsNoRow) {
  ExpectPathAgrees(Layer(R"(window = dynamic-slice(xs, zero, i, zero), dynamic_slice_sizes={2,2,20}
    flat = f32[2,40] reshape(window)
    part = slice(w), slice={[8:48], [0:48]}
    product = dot(flat, part), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
                   "dynamic_slice_sizes=.2,2,20");
}

TEST(BatchTrips, ADeadProductIsNotHoisted) {
  const auto module = ParseModule(kCombiners + Layer(R"(part = slice(w), slice={[8:48], [0:48]}
    dead = dot(x, part), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    product = negate(h))"))
                          .value();
  ASSERT_EQ(RunPasses(*module, {"batch-trips"}, {}), absl::OkStatus());
  EXPECT_THAT(PrintModule(*module), Not(HasSubstr("dot(")));
}

}  // namespace
}  // namespace kiln
