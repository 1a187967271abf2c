// The classes with which the front ends make modules.
#ifndef KILN_PYTHON_BUILDER_H_
#define KILN_PYTHON_BUILDER_H_

#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

// kiln/_builder.pyi describes what it adds.
void BindBuilder(nb::module_& m);

}  // namespace kiln::python

#endif  // KILN_PYTHON_BUILDER_H_
