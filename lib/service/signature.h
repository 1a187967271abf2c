#ifndef KILN_SERVICE_SIGNATURE_H_
#define KILN_SERVICE_SIGNATURE_H_

#include "kiln/instruction.h"
#include "kiln/module.h"
#include "kiln/signature.h"

namespace kiln {

// The buffers of a verified module, with the aliases that its config has now.
Signature SignatureOf(const HloModule& module);

// The name that the user gave each of the entry's parameters, as far as the module tells.
std::vector<std::string> UsersNames(const HloModule& module);

}  // namespace kiln

#endif  // KILN_SERVICE_SIGNATURE_H_
