// Most formats have no field for their writer's name, so these look for the writer's habits.
#include "service/output_kind.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "formats/wire.h"
#include "runtime/program.h"

namespace kiln {
namespace {

using Bytes = std::string_view;

bool Has(Bytes bytes, Bytes part) { return bytes.find(part) != Bytes::npos; }

Bytes From(Bytes bytes, uint64_t offset) { return bytes.substr(std::min(offset, bytes.size())); }

Bytes TakeLine(Bytes& text) {
  const Bytes line = text.substr(0, text.find('\n'));
  text = From(text, line.size() + 1);
  return line;
}

// Zeros where the bytes end.
template <typename Record>
Record RecordAt(Bytes bytes, uint64_t offset) {
  Record record = {};
  From(bytes, offset).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

// It has the section for weights, and is not the user's code with a model linked in: a library
// lists its programs, and an object defines nothing else.
bool IsProgram(Bytes file) {
  if (!file.starts_with(ELFMAG)) return false;
  const auto header = RecordAt<Elf64_Ehdr>(file, 0);
  const auto section = [&](uint32_t i) {
    return RecordAt<Elf64_Shdr>(From(file, header.e_shoff), i * sizeof(Elf64_Shdr));
  };
  const auto name = [&](uint32_t table, uint32_t offset) {
    const Bytes rest = From(From(file, section(table).sh_offset), offset);
    return rest.substr(0, rest.find('\0'));
  };
  bool has_weights = false, lists_programs = false, defines_more = false;
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr each = section(i);
    has_weights |= name(header.e_shstrndx, each.sh_name) == ".lrodata.kiln_weights";
    if (each.sh_type != SHT_SYMTAB && each.sh_type != SHT_DYNSYM) continue;
    const Bytes symbols = From(file, each.sh_offset).substr(0, each.sh_size);
    for (size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = RecordAt<Elf64_Sym>(symbols, at);
      if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || symbol.st_shndx == SHN_UNDEF) continue;
      lists_programs |= name(each.sh_link, symbol.st_name) == "kiln_library_programs";
      defines_more |= !name(each.sh_link, symbol.st_name).ends_with("_program");
    }
  }
  return has_weights && (header.e_type == ET_REL ? !defines_more : lists_programs);
}

bool IsPage(Bytes text) {
  return text.starts_with(
             "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Memory of ") &&
         Has(text, "</h1>\n<p>Arena: ");
}

bool IsMemoryPlan(Bytes text) { return text.starts_with("arena: ") && Has(text, "\ncopies: "); }

// Every name has its %, no computation has a signature, and there are no other lines. XLA prints
// either both or neither.
bool IsHloText(Bytes text) {
  if (!TakeLine(text).starts_with("HloModule ")) return false;
  for (bool is_entry = false; !is_entry;) {
    if (!TakeLine(text).empty()) return false;
    Bytes line = TakeLine(text);
    is_entry = line.starts_with("ENTRY ");
    if (is_entry) line = From(line, std::strlen("ENTRY "));
    if (!line.starts_with('%') || From(line, line.find(' ')) != " {") return false;
    while ((line = TakeLine(text)) != "}") {
      if (!line.starts_with("  %") && !line.starts_with("  ROOT %")) return false;
    }
  }
  return text.empty() || IsMemoryPlan(text);
}

// MLIR would print no quotes around the module's name, or other attributes after it.
bool IsStableHlo(Bytes text) {
  const Bytes line = TakeLine(text);
  const bool ends_as_kilns =
      line.ends_with("\" {") ||
      line.ends_with(R"(" attributes {mhlo.frontend_attributes = {kiln.denormals = "keep"}} {)");
  return line.starts_with("module @\"") && ends_as_kilns && Has(text, "\"func.return\"");
}

// Computations (3) have the ids (5) 0, 1, 2 and so on. XLA gives the module an id (5) or its
// instructions (2) frontend attributes (68), if only empty ones.
bool IsModuleProto(Bytes bytes) {
  uint64_t count = 0;
  for (const WireField& field : WireFields(bytes)) {
    if (field.number == 5) return false;
    if (field.number != 3) continue;
    const std::vector<WireField> computation = WireFields(field.bytes.value_or(""));
    const std::vector<WireField> first = WireFields(FindField(computation, 2).bytes.value_or(""));
    if (FindField(computation, 5).value != count++ || first.empty() || FindField(first, 68).bytes)
      return false;
  }
  return count > 0;
}

bool IsModule(Bytes bytes) {
  return IsHloText(bytes) || IsStableHlo(bytes) || IsModuleProto(bytes);
}

// As MLIR, LLVM IR or assembly.
bool IsKernels(Bytes text) {
  return text == "module {\n}\n" || Has(text, "llvm.func hidden @kernel.") ||
         text.starts_with("; ModuleID = 'kiln'\n") ||
         Has(text.substr(0, 64), "\t.file\t\"kiln\"\n");
}

bool IsDump(Bytes text) {
  const bool is_times = From(text, 7).starts_with('.') && From(text, 10).starts_with(" ms  ");
  return is_times || IsHloText(text) || IsMemoryPlan(text) || IsKernels(text);
}

// Its execution_platform (4) says so.
bool IsSnapshot(Bytes bytes) {
  return FindField(WireFields(bytes), 4).bytes.value_or("").starts_with("kiln ");
}

bool IsTrace(Bytes text) {
  return text == "[]" || (text.starts_with(R"([{"args":{"bytes":)") && Has(text, R"(,"flops":)"));
}

}  // namespace

const OutputKind kProgramOutput = {"an object or a library", IsProgram};
const OutputKind kWeightsOutput = {"a weights file",
                                   [](Bytes b) { return b.starts_with(KILN_WEIGHTS_MAGIC); }};
const OutputKind kPageOutput = {"a page", IsPage};
const OutputKind kTuningOutput = {"a record of choices",
                                  [](Bytes b) { return Has(TakeLine(b), "kiln tuning "); }};
const OutputKind kModuleOutput = {"a module", IsModule};
const OutputKind kKernelsOutput = {"a listing of kernels", IsKernels};
const OutputKind kDumpOutput = {"a dump", IsDump};
const OutputKind kSnapshotOutput = {"a snapshot", IsSnapshot};
const OutputKind kTraceOutput = {"a trace", IsTrace};
// NumPy writes the same bytes as Kiln. Only the name, which Kiln chooses, sets a result apart.
const OutputKind kArrayOutput = {"an array", [](Bytes b) { return b.starts_with("\x93NUMPY"); }};
// Its name is a digest, and a damaged entry must give way.
const OutputKind kCacheOutput = {"an entry of the cache", [](Bytes) { return true; }};

}  // namespace kiln
