// Writes the structures that the runtime reads.
#ifndef KILN_OBJECT_PROGRAM_OBJECT_H_
#define KILN_OBJECT_PROGRAM_OBJECT_H_

#include <cstdint>
#include <string>

#include "object/artifact.h"

namespace kiln::object {

// A shared library lists its programs under this name; see kiln/runtime.h.
inline constexpr char kProgramListSymbol[] = "kiln_library_programs";

// An ELF object that defines each kiln_program, with a placeholder for the weights.
std::string ProgramObject(const Artifact& artifact, bool lists_programs);

// What kiln_program_scratch_bytes will say.
int64_t ScratchBytes(const Signature& signature, const ThunkTable& table);

}  // namespace kiln::object

#endif  // KILN_OBJECT_PROGRAM_OBJECT_H_
