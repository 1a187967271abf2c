// A process that maps a file crashes, or changes its answers, when someone writes into that file.
// So the server maps only copies of its own, which are in TMPDIR and have no names once loaded.
#ifndef KILN_EXAMPLES_SERVER_PRIVATE_FILES_H_
#define KILN_EXAMPLES_SERVER_PRIVATE_FILES_H_

#include <cstdio>
#include <filesystem>
#include <memory>

// Both throw std::runtime_error.

// A handle for dlsym. The libraries that it finds beside itself, or where they were when it was
// compiled, are copied too.
std::shared_ptr<void> LoadPrivateLibrary(const std::filesystem::path& path);

std::shared_ptr<std::FILE> OpenPrivateFile(const std::filesystem::path& path);

#endif  // KILN_EXAMPLES_SERVER_PRIVATE_FILES_H_
