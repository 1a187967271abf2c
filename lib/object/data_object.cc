#include "object/data_object.h"

#include <elf.h>

#include <cstring>

#include "ir/status.h"
#include "kiln/memory_plan.h"

namespace kiln::object {
namespace {

constexpr uint64_t kLargeSectionOnX86 = 0x10000000;
constexpr int64_t kLargestPage = 64 << 10;

enum SectionNumber : uint8_t { kData = 1, kWeights, kRelocations, kStack, kSymbols, kStrings };
enum SymbolNumber : uint8_t { kDataSymbol = 2, kWeightsSymbol, kFirstFunction };

template <typename T>
std::string_view BytesOf(const std::vector<T>& array) {
  return {reinterpret_cast<const char*>(array.data()), array.size() * sizeof(T)};
}

int64_t Append(std::string& to, std::string_view bytes, size_t alignment) {
  const size_t position = (to.size() + alignment - 1) / alignment * alignment;
  to.resize(position);
  to += bytes;
  return position;
}

// Sections are added in the order of their numbers. One string table serves for all names.
class ElfFile {
 public:
  Elf64_Word AddName(std::string_view name) { return Append(names_, std::string(name) + '\0', 1); }

  void AddSection(std::string_view name, Elf64_Shdr header, std::string_view content) {
    header.sh_name = AddName(name);
    if (header.sh_type == SHT_STRTAB) content = names_;
    header.sh_offset = Append(file_, content, header.sh_addralign);
    header.sh_size = content.size();
    sections_.push_back(header);
  }

  std::string Finish(Elf64_Half machine) {
    AddSection(".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, "");
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_shoff = static_cast<Elf64_Off>(Append(file_, BytesOf(sections_), 8)),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<Elf64_Half>(sections_.size()),
        .e_shstrndx = kStrings,
    };
    std::memcpy(file_.data(), &header, sizeof header);
    return file_;
  }

 private:
  std::string file_ = std::string(sizeof(Elf64_Ehdr), '\0');
  std::string names_ = std::string(1, '\0');
  std::vector<Elf64_Shdr> sections_ = {Elf64_Shdr{}};
};

Elf64_Shdr& FindSection(std::string& object, std::string_view name) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(object.data());
  auto* sections = reinterpret_cast<Elf64_Shdr*>(object.data() + header.e_shoff);
  const char* names = object.data() + sections[header.e_shstrndx].sh_offset;
  for (int i = 0; i < header.e_shnum; ++i) {
    if (name == names + sections[i].sh_name) return sections[i];
  }
  KILN_UNREACHABLE();
}

}  // namespace

int64_t DataObject::AddBytes(std::string_view bytes) { return Append(data_, bytes, 8); }

void DataObject::PointAtData(int64_t at, int64_t position) {
  pointers_.push_back({at, kDataSymbol, position});
}

void DataObject::PointAtWeights(int64_t at) { pointers_.push_back({at, kWeightsSymbol, 0}); }

void DataObject::PointAtFunction(int64_t at, const std::string& symbol) {
  const auto [entry, is_new] = symbol_numbers_.emplace(symbol, kFirstFunction + functions_.size());
  if (is_new) functions_.push_back(symbol);
  pointers_.push_back({at, entry->second, 0});
}

void DataObject::Export(const std::string& name, int64_t position, int64_t size) {
  globals_.push_back({name, position, size});
}

std::shared_ptr<const void> DataObject::InMemory() const {
  const auto words = std::make_shared<uintptr_t[]>(data_.size() / sizeof(uintptr_t) + 1);
  std::memcpy(words.get(), data_.data(), data_.size());
  for (const auto& [at, symbol, position] : pointers_) {
    KILN_CHECK(symbol == kDataSymbol);
    words[at / sizeof(uintptr_t)] = reinterpret_cast<uintptr_t>(words.get()) + position;
  }
  return words;
}

std::string DataObject::Finish(std::string_view triple) const {
  const bool is_x86 = triple.starts_with("x86_64");
  ElfFile elf;
  std::vector<Elf64_Sym> symbols = {
      {},
      {elf.AddName("kiln"), ELF64_ST_INFO(STB_LOCAL, STT_FILE), STV_DEFAULT, SHN_ABS},
      {0, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), STV_DEFAULT, kData},
      {0, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), STV_DEFAULT, kWeights},
  };
  for (const std::string& function : functions_) {
    symbols.push_back({elf.AddName(function), ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)});
  }
  for (const auto& [name, position, size] : globals_) {
    symbols.push_back({elf.AddName(name), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_DEFAULT, kData,
                       static_cast<Elf64_Addr>(position), static_cast<Elf64_Xword>(size)});
  }
  const uint64_t absolute = is_x86 ? R_X86_64_64 : R_AARCH64_ABS64;
  std::vector<Elf64_Rela> relocations;
  for (const Pointer& pointer : pointers_) {
    relocations.push_back({static_cast<Elf64_Addr>(pointer.at),
                           ELF64_R_INFO(pointer.symbol, absolute), pointer.addend});
  }

  elf.AddSection(".data.rel.ro",
                 {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE, .sh_addralign = 8},
                 data_);
  elf.AddSection(kWeightsSection,
                 {.sh_type = SHT_PROGBITS,
                  .sh_flags = SHF_ALLOC | (is_x86 ? kLargeSectionOnX86 : 0),
                  .sh_addralign = kBufferAlignment},
                 std::string(kBufferAlignment, '\0'));
  elf.AddSection(".rela.data.rel.ro",
                 {.sh_type = SHT_RELA,
                  .sh_flags = SHF_INFO_LINK,
                  .sh_link = kSymbols,
                  .sh_info = kData,
                  .sh_addralign = 8,
                  .sh_entsize = sizeof(Elf64_Rela)},
                 BytesOf(relocations));
  elf.AddSection(".note.GNU-stack", {.sh_type = SHT_PROGBITS, .sh_addralign = 1}, "");
  elf.AddSection(".symtab",
                 {.sh_type = SHT_SYMTAB,
                  .sh_link = kStrings,
                  .sh_info = kFirstFunction,
                  .sh_addralign = 8,
                  .sh_entsize = sizeof(Elf64_Sym)},
                 BytesOf(symbols));
  return elf.Finish(is_x86 ? EM_X86_64 : EM_AARCH64);
}

void WriteWithWeights(std::string object, const Weights& weights, const ByteSink& write) {
  if (weights.bytes() > 0) {
    const auto header = *reinterpret_cast<const Elf64_Ehdr*>(object.data());
    const int64_t start = Append(object, "", header.e_phnum > 0 ? kLargestPage : kBufferAlignment);
    Elf64_Shdr& section = FindSection(object, kWeightsSection);
    section.sh_offset = start;
    section.sh_size = weights.bytes();
    auto* segments = reinterpret_cast<Elf64_Phdr*>(object.data() + header.e_phoff);
    for (Elf64_Phdr& segment : std::span(segments, header.e_phnum)) {
      if (segment.p_type != PT_LOAD || segment.p_vaddr < section.sh_addr) continue;
      KILN_CHECK(segment.p_vaddr == section.sh_addr && segment.p_memsz == kBufferAlignment);
      segment.p_offset = start;
      segment.p_filesz = segment.p_memsz = weights.bytes();
    }
  }
  write(object);
  weights.Write(write);
}

absl::Status CheckWhole(std::string_view file) {
  const auto copy_out = [&](auto& record, uint64_t offset) {
    const bool is_there = offset <= file.size() && sizeof record <= file.size() - offset;
    if (is_there) std::memcpy(&record, file.data() + offset, sizeof record);
    return is_there;
  };
  Elf64_Ehdr header = {};
  bool is_whole = copy_out(header, 0);
  if (is_whole && header.e_type == ET_REL)
    return InvalidArgument("this is an object to link; to load a model, compile it to a .so");
  for (int i = 0; is_whole && i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    is_whole = copy_out(segment, header.e_phoff + i * sizeof segment) &&
               segment.p_offset + segment.p_filesz <= file.size();
  }
  return is_whole ? absl::OkStatus() : InvalidArgument("the library is truncated or corrupt");
}

}  // namespace kiln::object
