// Static archives that the compiler carries inside itself, so that it needs no files beside it.
#ifndef KILN_OBJECT_ARCHIVES_H_
#define KILN_OBJECT_ARCHIVES_H_

#include <string_view>

namespace kiln::object {

std::string_view RuntimeArchive();
std::string_view LapackArchive();
std::string_view CudaArchive();
// Empty if Kiln was built without oneDNN.
std::string_view OneDnnArchive();

}  // namespace kiln::object

#endif  // KILN_OBJECT_ARCHIVES_H_
