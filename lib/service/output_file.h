// Writing files so that no one ever sees half of one, and nothing of the user's is lost.
#ifndef KILN_SERVICE_OUTPUT_FILE_H_
#define KILN_SERVICE_OUTPUT_FILE_H_

#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "service/output_kind.h"

namespace kiln {

// The draft of a file. It has no name, so it is gone however the process ends.
class OutputFile {
 public:
  OutputFile(std::string path, const OutputKind& kind) : path_(std::move(path)), kind_(kind) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Where the file will be, after any links.
  const std::string& target() const { return target_; }
  // Where the draft can be read.
  std::string draft_path() const;

  // Both add to the draft.
  absl::Status Write(std::string_view content);
  using Sink = std::function<void(std::string_view bytes)>;
  absl::Status WritePieces(const std::function<void(const Sink&)>& produce);

 private:
  friend class Outputs;

  absl::Status Open();
  absl::Status CheckReplaceable() const;
  // Makes a file of the draft, with the mode and the owner of the one that it will replace.
  absl::Status SaveAs(const std::string& name) const;
  absl::Status CopyTo(const std::string& name, int flags, unsigned mode) const;
  // With errno as the cause.
  absl::Status Failure() const;

  std::string path_, target_;
  const OutputKind& kind_;
  int draft_ = -1;
  bool is_stream_ = false;
};

// Files that appear together on Commit, or not at all.
class Outputs {
 public:
  // The files that the job reads. "-" is standard input.
  explicit Outputs(std::vector<std::string> inputs = {}) : inputs_(std::move(inputs)) {}

  // Refuses an input, and any file with content that is not Kiln's own of this kind. Links are
  // followed. A pipe or a device such as /dev/null is written into.
  absl::StatusOr<OutputFile*> Add(const std::string& path, const OutputKind& kind);
  absl::Status Add(const std::string& path, const OutputKind& kind, std::string_view content);

  // The first file appears last.
  absl::Status Commit();

 private:
  std::vector<std::string> inputs_;
  std::list<OutputFile> files_;
};

// One output alone.
absl::Status WriteFile(const std::string& path, const OutputKind& kind, std::string_view content,
                       const std::vector<std::string>& inputs = {});

// Refuses a path that leads to one of `inputs`.
absl::Status CheckNotInput(const std::string& path, const std::vector<std::string>& inputs);

// Makes a folder and its parents, unless they exist.
absl::Status MakeFolder(const std::string& path);

}  // namespace kiln

#endif  // KILN_SERVICE_OUTPUT_FILE_H_
