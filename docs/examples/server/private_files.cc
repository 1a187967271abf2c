#include "private_files.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = fs::canonical(fs::temp_directory_path()) / "kiln-server-XXXXXX";
};

// A file that ends within `magic` passes, to be called truncated later.
void CheckKind(const fs::path& path, std::string_view magic, const std::string& kind) {
  if (!fs::is_regular_file(path)) throw std::runtime_error("cannot open " + path.string());
  std::string start(32, '\0');
  start.resize(std::ifstream(path, std::ios::binary).read(start.data(), 32).gcount());
  if (start.starts_with("version https://git-lfs"))
    throw std::runtime_error(path.string() + " is a Git LFS pointer; fetch it with git lfs pull");
  if (!magic.starts_with(start.substr(0, magic.size())))
    throw std::runtime_error(path.string() + " is not " + kind);
}

void Copy(const fs::path& from, const fs::path& to) {
  const auto written = fs::last_write_time(from);
  fs::create_directories(to.parent_path());
  fs::copy_file(from, to);
  if (fs::last_write_time(from) != written)
    throw std::runtime_error(from.string() + " changed while it was read; load it again");
}

// The libraries that one needs, and the folders where it looks for them.
struct Needs {
  std::vector<std::string> names, folders;
};

// Throws std::ios::failure for a file that is cut short, which dlopen would map and crash on.
Needs ReadNeeds(const fs::path& library) {
  std::ifstream file(library, std::ios::binary);
  file.exceptions(std::ios::failbit);
  const auto read = [&](auto record, uint64_t offset) {
    file.seekg(offset).read(reinterpret_cast<char*>(&record), sizeof record);
    return record;
  };
  const auto header = read(Elf64_Ehdr{}, 0);
  std::vector<Elf64_Phdr> segments;
  std::multimap<int64_t, uint64_t> dynamic;
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = read(Elf64_Phdr{}, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_filesz > 0) read(char{}, segment.p_offset + segment.p_filesz - 1);
    if (segment.p_type == PT_LOAD) segments.push_back(segment);
    if (segment.p_type != PT_DYNAMIC) continue;
    for (uint64_t at = 0; at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = read(Elf64_Dyn{}, segment.p_offset + at);
      dynamic.emplace(entry.d_tag, entry.d_un.d_val);
    }
  }
  uint64_t strings = 0;
  for (const Elf64_Phdr& segment : segments) {
    const auto table = dynamic.find(DT_STRTAB);
    if (table != dynamic.end() && table->second >= segment.p_vaddr)
      strings = table->second - segment.p_vaddr + segment.p_offset;
  }
  Needs needs;
  for (const auto& [tag, offset] : dynamic) {
    if (tag != DT_NEEDED && tag != DT_RPATH && tag != DT_RUNPATH) continue;
    std::string text;
    std::getline(file.seekg(strings + offset), text, '\0');
    if (tag == DT_NEEDED) {
      needs.names.push_back(text);
    } else {
      needs.folders = absl::StrSplit(absl::StrReplaceAll(text, {{"${ORIGIN}", "$ORIGIN"}}), ':');
    }
  }
  return needs;
}

// The loader gives a model whichever library of a name it has already, even another model's.
void CheckNoOtherIsLoaded(const fs::path& library, const fs::path& copy) {
  static std::map<std::string, size_t> hashes;
  const std::string name = library.filename();
  std::ostringstream content;
  content << std::ifstream(copy, std::ios::binary).rdbuf();
  const size_t hash = std::hash<std::string_view>()(content.view());
  void* loaded = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (loaded != nullptr) dlclose(loaded);
  if (loaded == nullptr) {
    hashes[name] = hash;
  } else if (hashes.contains(name) && hashes[name] != hash) {
    throw std::runtime_error(library.string() + " is not the " + name +
                             " that is loaded; give it another name, or start a new server");
  }
}

// Each library that it needs goes where the copy will look for it.
void CopyLibrary(const fs::path& from, const fs::path& to, const TemporaryFolder& root) {
  CheckKind(from, ELFMAG,
            "a shared library; make one with hlo-compile MODULE -o model.so, or from PyTorch with "
            "kiln.export");
  Copy(from, to);
  Needs needs;
  try {
    needs = ReadNeeds(to);
  } catch (const std::ios::failure&) {
    throw std::runtime_error(from.string() +
                             " is not a whole shared library; copy or compile it again");
  }
  const auto seen_from = [](const fs::path& library, const std::string& folder) -> fs::path {
    return absl::StrReplaceAll(folder, {{"$ORIGIN", library.parent_path().string()}});
  };
  for (const std::string& name : needs.names) {
    const auto folder = std::ranges::find_if(needs.folders, [&](const std::string& each) {
      return fs::exists(seen_from(from, each) / name);
    });
    if (folder == needs.folders.end()) continue;
    const fs::path found = seen_from(from, *folder) / name;
    const fs::path copy =
        (seen_from(to, folder->starts_with("$ORIGIN") ? *folder : needs.folders[0]) / name)
            .lexically_normal();
    if (!copy.string().starts_with(root.path() + "/") || fs::exists(copy)) continue;
    CopyLibrary(found, copy, root);
    CheckNoOtherIsLoaded(found, copy);
  }
}

}  // namespace

std::shared_ptr<void> LoadPrivateLibrary(const fs::path& path) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const TemporaryFolder root;
  // As deep as the original, for a library that looks in $ORIGIN/../lib.
  const fs::path original = fs::absolute(path);
  const fs::path copy = root.path() + original.lexically_normal().string();
  CopyLibrary(original, copy, root);
  void* library = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(path.string() + ": " + dlerror());
  return {library, dlclose};
}

std::shared_ptr<std::FILE> OpenPrivateFile(const fs::path& path) {
  CheckKind(path, "KILNWGTS", "a file that hlo-compile --external-weights wrote");
  const TemporaryFolder root;
  const std::string copy = root.path() + "/copy";
  Copy(path, copy);
  std::FILE* file = std::fopen(copy.c_str(), "rbe");
  if (file == nullptr) throw std::system_error(errno, std::generic_category(), copy);
  return {file, std::fclose};
}
