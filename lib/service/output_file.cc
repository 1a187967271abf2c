#include "service/output_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>
#include <system_error>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "formats/file.h"
#include "ir/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

std::string SpareNameBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / Concat(".kiln-", absl::Hex(random()), absl::Hex(random()));
}

}  // namespace

OutputFile::~OutputFile() {
  if (draft_ >= 0) close(draft_);
}

std::string OutputFile::draft_path() const { return Concat("/proc/self/fd/", draft_); }

absl::Status OutputFile::Failure() const {
  return InvalidArgument("cannot write ", path_, ": ", std::strerror(errno));
}

absl::Status OutputFile::CheckReplaceable() const {
  struct stat old = {};
  if (stat(target_.c_str(), &old) != 0) return errno == ENOENT ? absl::OkStatus() : Failure();
  if (!S_ISREG(old.st_mode))
    return InvalidArgument("cannot write ", path_, ": it is not a regular file");
  // As from mktemp or touch.
  if (old.st_size == 0) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadContents(target_));
  if (kind_.is_edited != nullptr && kind_.is_edited(file.bytes)) {
    return InvalidArgument(path_,
                           " has been edited since Kiln wrote it; move the edits to a file of your "
                           "own and remove it, or choose another name");
  }
  if (kind_.is_written_by_kiln(file.bytes)) return absl::OkStatus();
  return InvalidArgument(path_, " exists, and is not ", kind_.name,
                         " that Kiln wrote; remove it, or choose another name");
}

absl::Status OutputFile::Open() {
  std::error_code error;
  is_stream_ = fs::is_character_file(path_, error) || fs::is_fifo(path_, error);
  target_ = path_;
  if (!is_stream_) {
    // The last link may lead to a file that is yet to be.
    fs::path target = fs::weakly_canonical(fs::absolute(path_, error), error);
    for (std::error_code absent; !error && fs::is_symlink(target, absent);)
      target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target, absent), error);
    if (error) return InvalidArgument("cannot write ", path_, ": ", error.message());
    target_ = target;
    KILN_RETURN_IF_ERROR(CheckReplaceable());
    draft_ = open(target.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  }
  // NFS, for one, has no files without names.
  if (is_stream_ || (draft_ < 0 && errno == EOPNOTSUPP)) draft_ = memfd_create("kiln", MFD_CLOEXEC);
  return draft_ >= 0 ? absl::OkStatus() : Failure();
}

absl::Status OutputFile::Write(std::string_view content) {
  const bool is_written =
      IsWithinSizeLimit(lseek(draft_, 0, SEEK_CUR) + content.size()) && WriteAll(draft_, content);
  return is_written ? absl::OkStatus() : Failure();
}

absl::Status OutputFile::WritePieces(const std::function<void(const Sink&)>& produce) {
  absl::Status status;
  produce([&](std::string_view bytes) {
    if (status.ok()) status = Write(bytes);
  });
  return status;
}

absl::Status OutputFile::CopyTo(const std::string& name, int flags, unsigned mode) const {
  KILN_ASSIGN_OR_RETURN(const FileContents draft, ReadContents(draft_path()));
  const int file = open(name.c_str(), O_WRONLY | O_CLOEXEC | flags, mode);
  if (file < 0) return Failure();
  absl::Status status = WriteAll(file, draft.bytes) ? absl::OkStatus() : Failure();
  if (close(file) != 0) status.Update(Failure());
  return status;
}

absl::Status OutputFile::SaveAs(const std::string& name) const {
  struct stat old = {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  // No one else may open the file before it has its mode.
  if (replaces) fchmod(draft_, S_IRUSR | S_IWUSR);
  if (linkat(AT_FDCWD, draft_path().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
    KILN_RETURN_IF_ERROR(CopyTo(name, O_CREAT | O_EXCL, replaces ? S_IRUSR | S_IWUSR : 0666));
  if (!replaces) return absl::OkStatus();
  // Only root may give a file away, and some file systems have neither owners nor modes.
  std::ignore = chown(name.c_str(), -1, old.st_gid);
  std::ignore = chown(name.c_str(), old.st_uid, -1);
  chmod(name.c_str(), old.st_mode & ALLPERMS);
  return absl::OkStatus();
}

absl::StatusOr<OutputFile*> Outputs::Add(const std::string& path, const OutputKind& kind) {
  KILN_RETURN_IF_ERROR(CheckNotInput(path, inputs_));
  std::list<OutputFile> added;
  OutputFile& file = added.emplace_back(path, kind);
  KILN_RETURN_IF_ERROR(file.Open());
  for (const OutputFile& other : files_) {
    if (!file.is_stream_ && other.target_ == file.target_)
      return InvalidArgument("two outputs would go to ", path);
  }
  files_.splice(files_.begin(), added);
  return &file;
}

absl::Status Outputs::Add(const std::string& path, const OutputKind& kind,
                          std::string_view content) {
  KILN_ASSIGN_OR_RETURN(OutputFile* const file, Add(path, kind));
  return file->Write(content);
}

absl::Status Outputs::Commit() {
  struct Move {
    const OutputFile& file;
    std::string draft, backup;
    bool replaces = false;
  };
  std::vector<Move> moves;
  for (const OutputFile& file : files_) {
    if (file.is_stream_) {
      KILN_RETURN_IF_ERROR(file.CopyTo(file.target_, 0, 0));
    } else {
      // The user may have put a file there meanwhile.
      KILN_RETURN_IF_ERROR(file.CheckReplaceable());
      moves.push_back({file, SpareNameBeside(file.target_), SpareNameBeside(file.target_)});
    }
  }

  // Signals wait for as long as drafts have names.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const absl::Cleanup tidy = [&] {
    for (const Move& move : moves) {
      unlink(move.draft.c_str());
      unlink(move.backup.c_str());
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  for (const Move& move : moves) KILN_RETURN_IF_ERROR(move.file.SaveAs(move.draft));
  for (size_t i = 0; i < moves.size(); ++i) {
    const char* target = moves[i].file.target_.c_str();
    if (i + 1 < moves.size())
      moves[i].replaces = link(target, moves[i].backup.c_str()) == 0 || errno != ENOENT;
    if (std::rename(moves[i].draft.c_str(), target) == 0) continue;
    absl::Status failure = moves[i].file.Failure();
    while (i-- > 0) {
      target = moves[i].file.target_.c_str();
      moves[i].replaces ? std::rename(moves[i].backup.c_str(), target) : unlink(target);
    }
    return failure;
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, const OutputKind& kind, std::string_view content,
                       const std::vector<std::string>& inputs) {
  Outputs outputs(inputs);
  KILN_RETURN_IF_ERROR(outputs.Add(path, kind, content));
  return outputs.Commit();
}

absl::Status CheckNotInput(const std::string& path, const std::vector<std::string>& inputs) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, missing))
      return InvalidArgument("writing ", path, " would destroy an input");
  }
  return absl::OkStatus();
}

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return InvalidArgument("cannot make the folder ", path, ": ", error.message());
  return absl::OkStatus();
}

}  // namespace kiln
