// Lookups in small tables, and counts into them.
#include "absl/strings/substitute.h"
#include "cpu/against_interpreter.h"
#include "cpu/paths.h"

namespace kiln {
namespace {

Literal PlacesAround(int64_t size, int64_t count) {
  std::mt19937_64 random(size);
  Literal places(Shape(ElementType::kS32, {count, 1}));
  for (int32_t& place : places.mutable_data<int32_t>())
    place = static_cast<int32_t>(random() % (size + 4)) - 2;
  return places;
}

TEST(Tables, LookupsOfEverySize) {
  std::mt19937_64 random(1);
  for (ElementType type : {ElementType::kF32, ElementType::kS64}) {
    for (int64_t size : {2, 17, 32, 128, 129}) {
      ExpectSameAsInterpreter(
          absl::Substitute(R"(HloModule m
        ENTRY e {
          table = $0[$1] parameter(0)
          places = s32[523,1] parameter(1)
          ROOT found = gather(table, places), offset_dims={}, collapsed_slice_dims={0},
            start_index_map={0}, index_vector_dim=1, slice_sizes={1}
        })",
                           std::string(Name(type)), size),
          {CornerLiteral(random, Shape(type, {size})), PlacesAround(size, 523)});
    }
  }
}

std::string CountingEntry(const std::string& type) {
  return absl::Substitute(R"(
    plus { a = $0[] parameter(0)  b = $0[] parameter(1)  ROOT r = add(a, b) }
    ENTRY e {
      places = s32[9000,1] parameter(0)
      zeros = $0[7] broadcast($0[] constant(0)), dimensions={}
      ones = $0[9000] broadcast($0[] constant(1)), dimensions={}
      ROOT counts = scatter(zeros, places, ones), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=plus
    })",
                          type);
}

TEST(Tables, FloatsCountAsIntegersOnlyWhereThatIsExact) {
  ExpectPathAgrees(CountingEntry("f32"), R"(s32\[[0-9,]*7\] scatter)");
  // A count in bf16 stops at 256.
  for (const char* type : {"f32", "bf16"})
    ExpectSameAsInterpreter("HloModule m" + CountingEntry(type), {PlacesAround(7, 9000)});
}

}  // namespace
}  // namespace kiln
