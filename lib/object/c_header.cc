#include "object/c_header.h"

#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/status.h"
#include "object/identifiers.h"

namespace kiln::object {
namespace {

constexpr char kFile[] = R"(/* Written by Kiln for $processors.
 * Link the object with: $librarieslibkiln_runtime.a -lm -pthread */
#ifndef $guard
#define $guard

#include <kiln/typed.h>
$programs
#endif
)";

constexpr char kProgram[] = R"(
#ifdef __cplusplus
extern "C" const kiln_program $name_program;
#else
extern const kiln_program $name_program;
#endif

$constants
typedef struct $name_arguments {
$c_arguments} $name_arguments;

typedef struct $name_results {
$c_results} $name_results;

/* kiln_run, for a context of $name_program. */
static inline int $name_run(kiln_context* context, const $name_arguments* in, const $name_results* out) {
  void* arguments[] = {$in_pointers};
  void* results[] = {$out_pointers};
  (void)in, (void)out;
  if (kiln_context_program(context) != &$name_program) return KILN_INVALID_ARGUMENT;
  return kiln_run(context, arguments, results);
}

#if defined(__cplusplus) && __cplusplus >= 201703L
class $name_runner : public kiln::RunContext {
 public:
  struct Arguments {
$cc_arguments  };
  struct Results {
$cc_results  };

  explicit $name_runner(const kiln_options* options = nullptr) : RunContext($name_program, options) {}

  [[nodiscard]] int run([[maybe_unused]] const Arguments& arguments, [[maybe_unused]] const Results& results) {
    const $name_arguments in = {$in_spans};
    const $name_results out = {$out_spans};
    return status() != KILN_OK ? status() : $name_run(get(), &in, &out);
  }
};
#endif
)";

std::string CType(ElementType type) {
  if (type == ElementType::kPred) return "bool";
  if (type == ElementType::kF32) return "float";
  if (type == ElementType::kF64) return "double";
  if (BitWidth(type) < 8 || (IsFloat(type) && BitWidth(type) == 8)) return "uint8_t";
  if (IsInteger(type)) return Concat(IsSigned(type) ? "int" : "uint", BitWidth(type), "_t");
  return Concat("kiln_", Name(type));
}

// What the header says of the arguments, or of the results.
struct Side {
  std::string constants, c_fields, cc_fields, pointers, spans;
};

// `names` has the arguments' identifiers, then the results'.
Side Describe(const Program& program, const std::vector<Identifier>& names, bool is_result) {
  const Signature& signature = program.signature;
  const std::vector<Signature::Buffer>& buffers =
      is_result ? signature.results : signature.arguments;
  // C has no empty structs or arrays.
  if (buffers.empty()) return {.c_fields = "  char none;\n", .pointers = "NULL"};
  Side side;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Signature::Buffer& buffer = buffers[i];
    const auto& [name, prefix] = names[(is_result ? signature.arguments.size() : 0) + i];
    const std::string type = (is_result ? "" : "const ") + CType(buffer.shape.type());
    const std::string macro = "#define " + prefix;
    const int64_t count = buffer.shape.element_count();
    side.constants += Concat(macro, "_INDEX ", i, "\n", macro, "_ELEMENTS ", count, "\n");
    if (buffer.shape.rank() > 0) {
      side.constants += Concat(macro, "_DIMS {", absl::StrJoin(buffer.shape.dims(), ", "), "}\n");
    }
    std::string comment = buffer.shape.ToString();
    if (buffer.alias >= 0) {
      side.constants += Concat(macro, "_ALIAS ", buffer.alias, "\n");
      comment += Concat(buffer.must_alias ? ", must" : ", may", " be the argument ",
                        names[buffer.alias].field, ", which is then updated in place");
    }
    side.c_fields += Concat("  ", type, "* ", name, "; /* ", comment, " */\n");
    side.cc_fields += Concat("    kiln::Span<", type, ", ", count, "> ", name, ";\n");
    const std::string comma = i == 0 ? "" : i % 4 == 0 ? ",\n      " : ", ";
    side.pointers += Concat(comma, is_result ? "out->" : "(void*)in->", name);
    side.spans += Concat(comma, is_result ? "results." : "arguments.", name, ".data()");
  }
  return side;
}

std::string Declare(const Program& program, Identifiers& identifiers) {
  std::vector<Identifier> names;
  for (const auto* side : {&program.signature.arguments, &program.signature.results}) {
    for (const Signature::Buffer& buffer : *side)
      names.push_back(identifiers.Add(program.name, buffer.name));
  }
  const Side in = Describe(program, names, false), out = Describe(program, names, true);
  return absl::StrReplaceAll(kProgram, {{"$name", program.name},
                                        {"$constants", in.constants + out.constants},
                                        {"$c_arguments", in.c_fields},
                                        {"$c_results", out.c_fields},
                                        {"$cc_arguments", in.cc_fields},
                                        {"$cc_results", out.cc_fields},
                                        {"$in_pointers", in.pointers},
                                        {"$out_pointers", out.pointers},
                                        {"$in_spans", in.spans},
                                        {"$out_spans", out.spans}});
}

// Two underscores in a row are reserved. Hexadecimal starts with a digit, which no name does.
std::string Guard(const std::string& name) {
  const bool is_reserved = Concat("_", name, "_").find("__") != std::string::npos;
  return Concat("KILN_PROGRAM_", is_reserved ? absl::BytesToHexString(name) : name, "_H_");
}

}  // namespace

std::string CHeader(const Artifact& artifact) {
  std::vector<std::string> processors;
  for (const codegen::Target& target : artifact.targets) processors.push_back(target.cpu);
  std::string libraries, programs;
  for (const std::string& flag : artifact.Needs().Flags()) libraries += absl::CEscape(flag) + " ";
  Identifiers identifiers;
  for (const Program& program : artifact.programs) programs += Declare(program, identifiers);
  return absl::StrReplaceAll(kFile, {{"$guard", Guard(artifact.name)},
                                     {"$processors", absl::StrJoin(processors, ", ")},
                                     {"$libraries", libraries},
                                     {"$programs", programs}});
}

}  // namespace kiln::object
