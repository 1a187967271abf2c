kiln_library(kiln_gpu PUBLIC kiln_object kiln_buffers kiln_passes)
